"""Squares of tissue for people to draw on, spread over a study's slides. It needs no network."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from svgpcr.errors import SlideError
from svgpcr.grid import Box, Grid
from svgpcr.progress import Progress, silent, tracked
from svgpcr.slides.slide import Slide
from svgpcr.slides.tissue import TissueMask
from svgpcr.slides.tissue_finder import find_tissue
from svgpcr.study.study import Study

SAMPLES = 4
"""Each way, to tell how much of a square is tissue."""

Finder = Callable[[Slide], TissueMask]


def spread_regions(
    study: Study,
    count: int,
    side_um: float,
    seed: int,
    taken: Mapping[str, Sequence[Box]],
    progress: Progress = silent,
    on_unreadable: Callable[[str, SlideError], None] | None = None,
    tissue_of: Finder = lambda slide: find_tissue(slide)[0],
) -> list[tuple[str, Box]]:
    """Up to `count` squares in base pixels, from the slides in turn, that avoid all `taken` boxes.

    Slides with the fewest `taken` come first, and no more slides are opened than are needed.
    A damaged one is an error, unless `on_unreadable` takes it.
    """
    random, by_slide = np.random.default_rng(seed), list[list[tuple[str, Box]]]()
    names = random.permutation(np.array(study.slide_names, object)).tolist()
    names.sort(key=lambda name: len(taken.get(name, ())))
    for name in tracked(names, "Finding the tissue", progress):
        if len(by_slide) >= count:
            break
        try:
            slide = study.slide(name)
            side_px = math.ceil(side_um / slide.header.mpp)
            free = _tissue_squares(slide, side_px, tissue_of)
        except SlideError as error:
            if on_unreadable is None:
                raise
            on_unreadable(name, error)
            continue
        whole = Box(0, 0, *free.shape[::-1])
        for box in taken.get(name, ()):
            free[(box.reduced(side_px) & whole).within(whole)] = False
        if chosen := random.permutation(np.argwhere(free))[:count].tolist():
            by_slide.append([(name, Box(x, y, x + 1, y + 1).scaled(side_px)) for y, x in chosen])
    return [place for turn in itertools.zip_longest(*by_slide) for place in turn if place][:count]


def _tissue_squares(slide: Slide, side_px: int, tissue_of: Finder) -> NDArray[np.bool_]:
    """(row, column): which squares of a grid over the slide are at least half tissue."""
    header = slide.header
    rows, columns = header.height_px // side_px, header.width_px // side_px
    if not rows * columns:
        return np.zeros((rows, columns), bool)
    tissue = tissue_of(slide)
    samples = tissue.on(Grid(side_px / SAMPLES), Box(0, 0, columns, rows).scaled(SAMPLES))
    return np.asarray(samples.reshape(rows, SAMPLES, columns, SAMPLES).mean(axis=(1, 3)) >= 0.5)
