"""Who is to annotate where: read from a work plan, or laid out as in the paper."""

import csv
import itertools
import math
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from svgpcr.annotations import limits
from svgpcr.annotations.text import decoded, folded
from svgpcr.errors import StudyError
from svgpcr.grid import Box, Grid
from svgpcr.progress import Progress, silent, tracked
from svgpcr.slides.pixels import ScaledSlide
from svgpcr.slides.slide import Slide
from svgpcr.slides.tissue import MASK_MPP, find_tissue
from svgpcr.study.study import Study
from svgpcr_client.options import DesignOptions

COLUMNS = ("slide", "annotator", "left", "top", "width", "height")
SAMPLES = 4
"""Each way, to tell how much of a square is tissue."""


@dataclass(frozen=True)
class Region:
    slide: str
    annotator: str
    box: Box
    """In base pixels."""


def read_plan(path: Path) -> list[Region]:
    """The plan.csv of `svgpcr suggest`, also after a spreadsheet has edited and saved it."""
    try:
        text = decoded(path.read_bytes(), str(path), 10 * limits.SETTINGS_BYTES, StudyError)
        for separator in ",;\t":
            rows = list(csv.reader(text.splitlines(), delimiter=separator, skipinitialspace=True))
            if regions := list(_regions(rows, path)):
                return regions
    except (OSError, csv.Error) as error:
        raise StudyError(f"Cannot read the plan {path} ({error}). Check that file.") from error
    raise StudyError(f"{path} needs a header with {', '.join(COLUMNS)}, and a row for each region.")


def _regions(rows: Sequence[Sequence[str]], path: Path) -> Iterator[Region]:
    columns: list[int] = []
    for number, cells in enumerate(rows, 1):
        headings = list(map(folded, cells))
        if set(COLUMNS) <= set(headings):
            columns = list(map(headings.index, COLUMNS))
        elif columns and any(headings):
            try:
                # Our tables put an apostrophe before a name that looks like a formula.
                slide, annotator, *numbers = (cells[at].strip().removeprefix("'") for at in columns)
                left, top, width, height = map(_pixels, numbers)
            except (IndexError, ValueError, OverflowError) as error:
                raise StudyError(
                    f"{path}, line {number}: give a slide, an annotator and four numbers "
                    "with no thousands separators."
                ) from error
            yield Region(slide, annotator, Box(left, top, left + width, top + height))


def _pixels(text: str) -> int:
    if re.fullmatch(r"\d{1,3}[,.]\d{3}", text) and not text.startswith("0"):
        raise ValueError(f"{text} may be a fraction or thousands")
    return round(float(text.replace(",", ".")))


def paper_design(
    study: Study,
    people: Sequence[str],
    design: DesignOptions,
    progress: Progress = silent,
) -> list[Region]:
    """Squares of tissue, taken from the slides in turn: a few for everyone, the rest shared out."""
    chance, wanted = random.Random(design.seed), design.shared + design.regions * len(people)
    names, by_slide = chance.sample(study.slide_names, len(study.slide_names)), []
    for name in tracked(names, "Finding the tissue", progress):
        if squares := _tissue_squares(study.slide(name), design.region_um):
            by_slide.append([(name, box) for box in chance.sample(squares, len(squares))])
        if len(by_slide) == wanted:
            break
    places = [place for turn in itertools.zip_longest(*by_slide) for place in turn if place]
    if len(places) < wanted:
        raise StudyError(
            f"{study.name} has tissue for {len(places)} regions of {design.region_um:g} µm, but "
            f"{wanted} are needed. Ask for fewer or smaller regions, or add slides."
        )
    regions = [Region(name, one, box) for name, box in places[: design.shared] for one in people]
    for index, (name, box) in enumerate(places[design.shared : wanted]):
        regions.append(Region(name, people[index // design.regions], box))
    return regions


def _tissue_squares(slide: Slide, side_um: float) -> list[Box]:
    """The squares of a grid over the slide that are at least half tissue."""
    header, mpp = slide.header, slide.header.mpp
    side_px = math.ceil(side_um / mpp)
    rows, columns = header.height_px // side_px, header.width_px // side_px
    if not rows * columns:
        return []
    tissue = find_tissue(ScaledSlide(slide, MASK_MPP / mpp))
    samples = tissue.on(Grid(side_px / SAMPLES), Box(0, 0, columns, rows).scaled(SAMPLES))
    shares = samples.reshape(rows, SAMPLES, columns, SAMPLES).mean(axis=(1, 3))
    return [Box(x, y, x + 1, y + 1).scaled(side_px) for y, x in np.argwhere(shares >= 0.5).tolist()]
