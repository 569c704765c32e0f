"""Checking and rasterising a simulated study of the usual size, and one ten times as large."""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import shapely
import tifffile

from benchmarks.common import print_table, run_command, run_python
from svgpcr.annotations.layers import drawing_document
from svgpcr.annotations.raster import label_cells
from svgpcr.grid import Grid
from svgpcr.study.local import LocalStudy
from svgpcr.study.survey import survey

REGIONS, ANNOTATORS, POLYGONS = 150, 20, 20_000
SHARED_REGIONS = 10
SIDE_PX = 4_480
VERTICES = 40
CLASSES = ("tumor", "stroma", "necrosis")


def write_study(folder: Path, scale: int) -> None:
    """A slide for each region. Everyone draws a few of them, and one person each of the rest."""
    regions, annotators = scale * REGIONS, scale * ANNOTATORS
    blank = np.zeros((SIDE_PX, SIDE_PX, 3), np.uint8)
    tifffile.imwrite(folder / "0.tiff", blank, tile=(512, 512), compression="zlib")
    work = [(region, person) for region in range(SHARED_REGIONS) for person in range(annotators)]
    work += [(region, region % annotators) for region in range(SHARED_REGIONS, regions)]
    for region in range(1, regions):
        os.link(folder / "0.tiff", folder / f"{region}.tiff")
    rng = np.random.default_rng(0)
    shares = np.array_split(np.arange(scale * POLYGONS), len(work))
    for (region, person), share in zip(work, shares, strict=True):
        path = folder / "annotations" / f"simulated-{person}" / f"{region}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(drawing_document("drawing", _blobs(len(share), rng), {})))


def _blobs(count: int, rng: np.random.Generator) -> dict[str, shapely.GeometryCollection]:
    """Ragged outlines, most of which overlap another."""
    radii = rng.uniform(50, 400, (count, 1)) * rng.uniform(0.8, 1, (count, VERTICES))
    around = radii * np.exp(2j * np.pi * np.arange(VERTICES) / VERTICES)
    points = np.dstack([around.real, around.imag]) + rng.uniform(0, SIDE_PX, (count, 1, 2))
    polygons = shapely.polygons(points.round(1))
    return {
        name: shapely.GeometryCollection(list(polygons[index :: len(CLASSES)]))
        for index, name in enumerate(CLASSES)
    }


def rasterise(folder: Path) -> int:
    """The votes cast, on cells of 16 base pixels."""
    grid, votes = Grid(16), 0
    for slide in survey(LocalStudy(folder)).slides:
        cells = grid.covering(slide.slide.header.bounds)
        for areas in slide.drawn.values():
            votes += np.count_nonzero(label_cells(list(areas.values()), grid, cells))
    return int(votes)


def _children_s() -> float:
    """Processor seconds, which other work on the machine disturbs less than it does the clock."""
    return os.times().children_user + os.times().children_system


def main() -> None:
    rows = []
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            write_study(Path(folder), scale)
            start_s = _children_s()
            checked = run_command("check", folder, "--json")
            check_s = _children_s() - start_s
            voted = run_python("-m", "benchmarks.large_study", folder)
            vote_s = _children_s() - start_s - check_s
        sizes = (f"{scale * size:,}" for size in (REGIONS, ANNOTATORS, POLYGONS))
        costs = check_s, checked.peak_gb, vote_s, voted.peak_gb
        rows.append([*sizes, f"{int(voted.output):,}", *costs])
    growth = (large / usual for usual, large in zip(rows[0][4:], rows[1][4:], strict=True))
    header = ["Regions", "Annotators", "Polygons", "Votes"]
    header += ["Check (s)", "Check (GB)", "Check and rasterise (s)", "Check and rasterise (GB)"]
    last = ["Growth", "", "", "", *(f"{factor:.1f}×" for factor in growth)]
    print_table("A simulated study and ten times that, in processor time", header, [*rows, last])


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(rasterise(Path(sys.argv[1])))
    else:
        main()
