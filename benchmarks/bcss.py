"""The two BCSS regions (Amgad et al. 2019) as studies, by their experts or a simulated crowd."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import shapely
from click.testing import CliRunner
from PIL import Image
from shapely.geometry.base import BaseGeometry

from benchmarks.common import DATA
from svgpcr.simulate.crowd import (
    CrowdWork,
    outlines,
    simulate_crowd,
)
from svgpcr.simulate.crowds import named_crowds
from svgpcr.simulate.study import write_drawing
from svgpcr.simulate.styles import Mask
from svgpcr_cli.main import main

Codes = Mapping[str, Sequence[int]]
"""Each class's codes in the published masks. The crowd's biases are to the first two classes."""

THREE_CLASSES: Codes = {"tumor": [1], "stroma": [2], "necrosis": [4]}
TUMOR_OR_NOT: Codes = {"tumor": [1], "other": [2, 4, 21]}
COLORS = {"tumor": "#d62728", "stroma": "#2ca02c", "necrosis": "#7f7f7f", "other": "#1f77b4"}
CROWDS = ("standard", "mild")
MPP = 0.3
EXPERT = "expert"
OTHER_HALF = {"top": "bottom", "bottom": "top"}
GAP_PX = 112
"""Between the two halves."""


def slide_path(name: str) -> Path:
    return DATA / "bcss" / "slides" / f"{name}.tiff"


def truth_mask(name: str, codes: Codes = THREE_CLASSES, half: str | None = None) -> Mask:
    """The experts' mask in base pixels, blank outside `half`."""
    published = np.asarray(Image.open(DATA / "bcss" / "masks" / f"{name}.png"))
    mask = np.zeros_like(published)
    rows = _rows(len(mask), half)
    for label, merged in enumerate(codes.values(), 1):
        mask[rows][np.isin(published[rows], merged)] = label
    return mask


def truth_shapes(
    name: str, codes: Codes = THREE_CLASSES, half: str | None = None
) -> Mapping[str, BaseGeometry]:
    return outlines(truth_mask(name, codes, half), list(codes), step_px=1)


def write_bcss_study(
    folder: Path,
    names: Sequence[str] = ("A0D2",),
    codes: Codes = THREE_CLASSES,
    half: str | None = None,
    crowd: str | None = None,
    expert: bool = False,
    seed: int = 0,
) -> list[CrowdWork]:
    """Lays out whole slides with drawings on `half`, and returns what the crowd drew.

    The experts' labels are included if there is no `crowd`, or if `expert` asks for them too.
    """
    folder.mkdir(parents=True, exist_ok=True)
    classes = list(codes)
    for name in names:
        shutil.copyfile(slide_path(name), folder / f"{name}.tiff")
        if expert or crowd is None:
            write_drawing(folder, EXPERT, name, truth_shapes(name, codes, half), COLORS)
    if crowd is None:
        return []
    masks = [truth_mask(name, codes, half) for name in names]
    work = simulate_crowd(masks, MPP, len(classes), named_crowds(classes)[crowd], seed)
    for name, slide in zip(names, work, strict=True):
        for person, drawn in slide.drawn.items():
            write_drawing(folder, person, name, outlines(drawn, classes, slide.step_px), COLORS)
    return work


def written_shapes(path: Path) -> dict[str, BaseGeometry]:
    """The polygons in a document that `predict` wrote, read without the product's own reader."""
    polygons: dict[str, list[shapely.Polygon]] = {}
    for element in json.loads(path.read_text(encoding="utf-8"))["elements"]:
        polygon = shapely.force_2d(shapely.Polygon(element["points"], element.get("holes")))
        polygons.setdefault(element["group"], []).append(polygon)
    return {name: shapely.union_all(parts) for name, parts in polygons.items()}


def svgpcr(*arguments: object) -> str:
    """Runs the real command in this process, which saves only its start-up, and returns stdout."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    if result.exit_code:
        raise RuntimeError(f"{arguments} failed:\n{result.output}")
    return result.stdout


def _rows(height: int, half: str | None) -> slice:
    top, bottom = slice(0, (height - GAP_PX) // 2), slice((height + GAP_PX) // 2, height)
    return {None: slice(0, height), "top": top, "bottom": bottom}[half]
