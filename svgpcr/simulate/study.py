"""A whole generated study on disk: slides, a simulated crowd's drawings, and the answers."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.layers import drawing_document
from svgpcr.output import written_whole
from svgpcr.simulate import styles
from svgpcr.simulate.crowd import (
    Layout,
    Person,
    coarsened,
    outlines,
    simulate_crowd,
    true_counts,
)
from svgpcr.simulate.slide import CLASSES, COLORS, generate_slide, write_slide
from svgpcr.simulate.styles import lapses

MPP = 0.5
STEP_PX = 4
HELD_OUT = "unseen"


@dataclass(frozen=True)
class Design:
    n_slides: int
    width_px: int
    height_px: int
    people: tuple[Person, ...]
    layout: Layout


DEMO = Design(
    3,
    1536,
    1152,
    (
        Person("careful-1", styles.careful),
        Person("careful-2", lapses(0.05)),
        Person("coarse", styles.coarse),
        Person("overcalls-tumor", styles.mistakes(0.5, favourite=0)),
        Person("overcalls-stroma", lapses(0.6, favourite=1)),
        Person("careless", lapses(0.7)),
        Person("dabs", styles.dabs, "everywhere"),
        Person("beds", styles.beds, "everywhere"),
    ),
    Layout(160, 0.2, blob_um=20, border_um=2),
)
SMALL = Design(
    2,
    768,
    768,
    (
        Person("careful", lapses(0.05)),
        Person("overcalls-tumor", lapses(0.5, favourite=0)),
        Person("careless", lapses(0.4)),
    ),
    Layout(120, 0.22, blob_um=12, border_um=2),
)


@dataclass(frozen=True)
class GeneratedStudy:
    folder: Path
    """The study: `slide-1.tiff` and so on, and `annotations/<annotator>/<slide>.json`."""
    held_out: Path
    """A slide that nobody drew on, beside the study's folder."""
    truth: Mapping[str, Mapping[str, BaseGeometry]]
    """By slide name, the held-out one's too, and then by class."""
    counts: Mapping[str, NDArray[np.int64]]
    """What each person really drew, as cells (said, true), in the order of `classes`."""
    classes: tuple[str, ...]
    """Sorted, as a model's are."""


def write_study(
    folder: Path, seed: int = 0, small: bool = False, faultless: str | None = None
) -> GeneratedStudy:
    """Writes `folder/study` and `folder/unseen.tiff`.

    A `small` study has three people and trains in seconds. With `faultless`, one more annotator of
    that name draws the truth on every slide of the study.
    """
    design = SMALL if small else DEMO
    study, held_out = folder / "study", folder / f"{HELD_OUT}.tiff"
    paths = [*(study / f"slide-{n + 1}.tiff" for n in range(design.n_slides)), held_out]
    masks = []
    for index, path in enumerate(paths):
        slide = generate_slide(design.width_px, design.height_px, MPP, seed * len(paths) + index)
        write_slide(path, slide.pixels, MPP)
        masks.append(slide.truth)
    truth = {
        path.stem: outlines(coarsened(mask, STEP_PX), CLASSES, STEP_PX)
        for path, mask in zip(paths, masks, strict=True)
    }

    work = simulate_crowd(masks[:-1], MPP, len(CLASSES), design.people, seed, design.layout)
    for path, crowd in zip(paths[:-1], work, strict=True):
        for name, drawn in crowd.drawn.items():
            write_drawing(study, name, path.stem, outlines(drawn, CLASSES, crowd.step_px))
        if faultless:
            write_drawing(study, faultless, path.stem, truth[path.stem])

    order = np.argsort(CLASSES)
    counts = {
        name: matrix[np.ix_(order, order)]
        for name, matrix in true_counts(work, len(CLASSES)).items()
    }
    return GeneratedStudy(study, held_out, truth, counts, tuple(sorted(CLASSES)))


def write_drawing(
    study: Path,
    annotator: str,
    slide_name: str,
    shapes: Mapping[str, BaseGeometry],
    colors: Mapping[str, str] = COLORS,
) -> None:
    """Puts one person's shapes on one slide where a local study looks for them."""
    document = drawing_document("Simulated outlines", shapes, colors)
    with written_whole(study / "annotations" / annotator / f"{slide_name}.json") as draft:
        draft.write_text(json.dumps(document), encoding="utf-8")
