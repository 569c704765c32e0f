"""From pressing Run SVGPCR to a painted layer, on the local DSA, with Chromium on the same cores.

Each repeat is by another account, whose first click finds no model and an empty cache.
"""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import click
from playwright.sync_api import Browser

from benchmarks.bcss import TUMOR_OR_NOT, write_bcss_study
from benchmarks.big_slide import write_big_slide
from benchmarks.common import print_table, timed
from stack.browser import open_slide, running_browser
from stack.dsa import Dsa, running_dsa
from stack.girder import Server
from stack.study import LoadedStudy, load_study
from svgpcr.simulate.study import HELD_OUT, write_study

Study = Callable[[Server, Path, float], tuple[LoadedStudy, str, float]]
"""Loads a study, and also returns the item of a slide that nobody drew on, and its tissue's Mpx."""


def demo(server: Server, scratch: Path, gigapixels: float) -> tuple[LoadedStudy, str, float]:
    generated = write_study(scratch)
    study = load_study(server, "Demo", generated.folder, generated.held_out)
    tissue_px = sum(shape.area for shape in generated.truth[HELD_OUT].values())
    return study, study.slide_ids[HELD_OUT], tissue_px / 1e6


def bcss(server: Server, scratch: Path, gigapixels: float) -> tuple[LoadedStudy, str, float]:
    write_bcss_study(scratch / "study", ("A0D2", "A1G6"), TUMOR_OR_NOT, crowd="standard")
    big = write_big_slide(scratch / "big.tiff", gigapixels)
    study = load_study(server, "BCSS", scratch / "study", big.path)
    return study, study.slide_ids["big"], big.tissue_mpx


def clicks(
    browser: Browser, server: Server, login: str, slide_id: str, whole_slide: bool
) -> Iterator[float]:
    """The seconds for a view, for that view moved a little, and then for the whole slide."""
    with open_slide(browser, server, login, slide_id) as viewer:
        viewer.open_dialog()
        for shift_px in (-100, 100):
            viewer.zoom_in(shift_px)
            yield timed(viewer.run)[1]
        if whole_slide:
            viewer.dialog.get_by_label("Whole slide").check()
            yield timed(viewer.run)[1]


def cancelling(browser: Browser, dsa: Dsa, login: str, slide_id: str) -> float:
    """The seconds from pressing Cancel job, while a whole slide is mapped, to the job's end."""
    with open_slide(browser, dsa.server, login, slide_id) as viewer:
        viewer.open_dialog()
        viewer.dialog.get_by_label("Whole slide").check()
        viewer.press("Run")
        dsa.release(dsa.hold_job(at="Mapping"))
        viewer.press("Cancel job")
        return timed(viewer.outcome)[1]


@click.command()
@click.option("--repeats", default=3, type=click.IntRange(1, 7))
@click.option("--gigapixels", default=0.25, help="The size of the slide that BCSS's model maps.")
def main(repeats: int, gigapixels: float) -> None:
    views, slides = [], []
    studies: dict[str, Study] = {"Demo, 3 slides of 1.8 Mpx": demo, "BCSS, 2 of 8 Mpx": bcss}
    for name, load in studies.items():
        with (
            running_dsa() as dsa,
            running_browser() as browser,
            tempfile.TemporaryDirectory() as scratch,
        ):
            dsa.register()
            study, slide_id, tissue_mpx = load(dsa.server, Path(scratch), gigapixels)
            runs = [
                list(clicks(browser, dsa.server, login, slide_id, whole_slide=index == 0))
                for index, login in enumerate(list(study.annotators)[:repeats])
            ]
            if load is bcss:  # The demo's slide is mapped before anyone could cancel.
                cancel_s = cancelling(browser, dsa, list(study.annotators)[-1], slide_id)
        first_s, second_s = (median(run[index] for run in runs) for index in (0, 1))
        views.append((name, first_s, second_s, first_s / second_s))
        slides.append((name, tissue_mpx, runs[0][2], tissue_mpx / runs[0][2]))
    print_table(
        f"Click to layer for one view, median of {repeats}",
        ("Study", "First click (s)", "Second click (s)", "Times as fast"),
        views,
    )
    print_table(
        "Click to layer for a whole slide, once the model is trained",
        ("Study", "Tissue (Mpx)", "Seconds", "Mpx/s"),
        slides,
    )
    print(f"Cancelling a whole slide takes {cancel_s:.1f} s")


if __name__ == "__main__":
    main()
