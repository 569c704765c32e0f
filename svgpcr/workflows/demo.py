"""The whole job on a generated study, where the right answers are known."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from svgpcr.errors import OutputError
from svgpcr.maps.dice import dice, shapes_of
from svgpcr.maps.tissue_map import TissueMap
from svgpcr.options import PredictOptions, RunOptions, TrainOptions
from svgpcr.output import written_whole
from svgpcr.progress import Progress, silent
from svgpcr.simulate.study import GeneratedStudy, write_study
from svgpcr.slides.local import LocalSlide
from svgpcr.study.local import LocalStudy
from svgpcr.study.survey import Survey, survey
from svgpcr.workflows.evaluate.figures import Canvas, draw_pictures
from svgpcr.workflows.mapping import Mapper
from svgpcr.workflows.predict import write_outputs
from svgpcr.workflows.report import write_report
from svgpcr.workflows.train import train

METHODS = {"svgpcr": "SVGPCR", "svgp-mv": "Majority vote"}
OVERVIEW, REPORT, MODEL = "overview.png", "report.html", "model.safetensors"
RECEIPT = ".svgpcr-demo"
"""Holds the hash of every file that a demo wrote in its folder. Only those are ever replaced."""
PICTURE_PX = 512


@dataclass(frozen=True)
class Demo:
    classes: tuple[str, ...]
    learnt: Mapping[str, NDArray[np.float64]]
    """Each person's (said, true) matrix."""
    true: Mapping[str, NDArray[np.float64]]
    dice: Mapping[str, Mapping[str, float]]
    """On the unseen slide, by the method's title and then by class."""


def demo(folder: Path, run: RunOptions = RunOptions(), progress: Progress = silent) -> Demo:
    """Works in a temporary folder, and copies the results to `folder` once all are there."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        draft = Path(temporary)
        progress("Generating slides and a crowd", 0.0)
        study = write_study(draft)
        _refuse_to_replace_others(folder, [*_files_in(draft), OVERVIEW, REPORT, MODEL])

        surveyed = survey(LocalStudy(study.folder), progress=progress)
        model, rival = (
            train(surveyed, TrainOptions(method=method), run, progress=progress)
            for method in METHODS
        )
        mapper = Mapper(model, run, others=[rival])
        found = mapper.map_all(LocalSlide(study.held_out), progress=progress)
        maps = dict(zip(METHODS.values(), found, strict=True))

        progress("Writing the outputs", 0.0)
        model.save(draft / MODEL)
        write_report(model, draft / REPORT)
        write_outputs(found[0], draft / "prediction", PredictOptions())
        _draw_overview(draft / OVERVIEW, study, surveyed, maps)
        _deliver(draft, folder)
    truth = study.truth[study.held_out.stem]
    return Demo(
        classes=model.classes,
        learnt={person: model.reliability_of(person) for person in study.reliability},
        true=study.reliability,
        dice={title: dice(shapes_of(each), truth, everywhere=True) for title, each in maps.items()},
    )


def _draw_overview(
    path: Path,
    study: GeneratedStudy,
    surveyed: Survey,
    maps: Mapping[str, TissueMap],
) -> None:
    seen, unseen = surveyed.slides[0], LocalSlide(study.held_out)
    first, second = (
        Canvas.of(slide, slide.header.bounds, PICTURE_PX, surveyed.colors)
        for slide in (seen.slide, unseen)
    )
    people = "careful-1", "overcalls-tumor-4", "careless"
    drawings = {f"{person} drew": first.painted(seen.drawn[person]) for person in people}
    predictions = {title: second.painted(shapes_of(each)) for title, each in maps.items()}
    truth = second.painted(study.truth[study.held_out.stem])
    rows = [
        {"A training slide": first.pixels, **drawings},
        {"The unseen slide": second.pixels, "Its truth": truth, **predictions},
    ]
    draw_pictures(path, rows, surveyed.colors)


def _deliver(draft: Path, folder: Path) -> None:
    """The receipt goes first and keeps its old lines, so a run that was killed can be repeated."""
    names = _files_in(draft)
    _refuse_to_replace_others(folder, names)
    hashes = _receipt(folder) | {_hash(draft / name) for name in names}
    with written_whole(folder / RECEIPT) as receipt:
        receipt.write_text("\n".join(sorted(hashes)))
    for name in names:
        with written_whole(folder / name) as copy:
            shutil.copyfile(draft / name, copy)


def _refuse_to_replace_others(folder: Path, names: Iterable[Path | str]) -> None:
    ours = _receipt(folder)
    for path in (folder / name for name in names):
        if path.exists() and not (path.is_file() and _hash(path) in ours):
            raise OutputError(
                f"{path} is not as a demo left it, so it may be someone's work. "
                "Move it, or choose another folder with -o."
            )


def _receipt(folder: Path) -> set[str]:
    path = folder / RECEIPT
    return set(path.read_text().split()) if path.exists() else set()


def _files_in(folder: Path) -> list[Path]:
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def _hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
