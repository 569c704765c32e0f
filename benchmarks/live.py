"""From lifting the pen to the repainted map, with the server, workers and Chromium on these cores.

The model is a simulated crowd's, on two BCSS regions. The slide is real tissue, repeated, at 40x.
`benchmarks.strokes` measures what the strokes achieve, and `benchmarks.dsa_jobs` the plain button.
"""

import os
import shutil
import tempfile
from pathlib import Path

import click
import numpy as np
import shapely

from benchmarks.bcss import TUMOR_OR_NOT, write_bcss_study
from benchmarks.big_slide import MPP, write_big_slide
from benchmarks.common import print_table
from stack.browser import open_slide, running_browser
from stack.dsa import running_dsa
from stack.refining import Refiner
from stack.study import load_study
from svgpcr.features.spec import CELL_PX, RECIPES
from svgpcr.options import TrainOptions
from svgpcr.sampling.selection import MOST_CELLS
from svgpcr.study.local import LocalStudy
from svgpcr.study.survey import survey

LOOK = """([x, y, area_px]) => {
    const { viewer } = painter;
    const { width, height } = viewer.size();
    const shrink = viewer.unitsPerPixel(viewer.zoom()) / Math.sqrt(area_px / width / height);
    viewer.zoom(viewer.zoom() + Math.log2(shrink)).center({ x, y });
}"""
VIEW_PX2 = (1000 / MPP) ** 2
STROKE_PX = 400


def repeat_to_the_cap(folder: Path) -> None:
    """Copies the slides and drawings until they offer a quarter more cells than training takes."""
    recipe = RECIPES[TrainOptions.recipe]
    cell_um = CELL_PX * recipe.sample_step_cells * recipe.mpp
    cells = sum(
        shapely.union_all([area for areas in one.drawn.values() for area in areas.values()]).area
        * (one.slide.header.mpp / cell_um) ** 2
        for one in survey(LocalStudy(folder)).slides
    )
    for path in [*folder.glob("*.tiff"), *folder.glob("annotations/*/*")]:
        for copy in range(int(1.25 * MOST_CELLS / cells)):
            shutil.copy(path, path.with_stem(f"{path.stem}-{copy}"))


@click.command()
@click.option("--strokes", default=20, type=click.IntRange(1))
@click.option("--at-cap", is_flag=True, help="Repeat the study until its sample is at the cap.")
def main(strokes: int, at_cap: bool) -> None:
    with running_dsa() as dsa, running_browser() as browser, tempfile.TemporaryDirectory() as temp:
        dsa.register()
        write_bcss_study(Path(temp, "study"), ("A0D2", "A1G6"), TUMOR_OR_NOT, crowd="standard")
        if at_cap:
            repeat_to_the_cap(Path(temp, "study"))
        big = write_big_slide(Path(temp, "big.tiff"), gigapixels=0.25)
        study = load_study(dsa.server, "BCSS", Path(temp, "study"), big.path)
        login, tissue = next(iter(study.annotators)), big.tissue
        across, down = (
            (tissue.left + 2800, tissue.right - 2800),
            tissue.top + 1700 + 3300 * np.arange(3),
        )
        first, *others = [(x, int(y)) for y in down for x in across]
        with open_slide(browser, dsa.server, login, study.slide_ids["big"]) as viewer:
            refiner, pens, pans = Refiner(viewer), [], []
            viewer.page.wait_for_function("() => window.painter?.viewer")
            viewer.page.evaluate(LOOK, [*first, VIEW_PX2])
            refiner.start()
            started_s, random = refiner.seconds, np.random.default_rng(0)
            for index in range(strokes):
                viewer.page.keyboard.press(str(1 + index % 2))
                start = first + random.uniform(-900, 900, 2)
                refiner.stroke(start, start + STROKE_PX * np.array([1, 0.3]))
                pens.append(refiner.seconds)
            for centre in others:
                with refiner.repainting():
                    viewer.page.evaluate(LOOK, [*centre, VIEW_PX2])
                pans.append(refiner.seconds)
    timings = {
        "Refine to the first map, with training": [started_s],
        "Stroke": pens,
        "Pan to new tissue": pans,
    }
    rows = [
        [name, len(times), *map(float, np.percentile(times, [50, 95]))]
        for name, times in timings.items()
    ]
    title = f"A view of 1 mm², at a load of {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"
    print_table(title, ["", "Times", "Median (s)", "95th percentile (s)"], rows)
    print(f"\nmedian {np.median(pens):.2f} s")


if __name__ == "__main__":
    main()
