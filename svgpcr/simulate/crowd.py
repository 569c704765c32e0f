"""Simulated annotators, each with a habit, who outline any truth mask.

Their mistakes come in blobs and along borders, as people's do, so neighbouring votes are far from
independent. A few regions are drawn by everyone, and the rest by one person each.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray
from shapely import MultiPolygon

from svgpcr.annotations.vectorize.trace import trace
from svgpcr.grid import Box, Grid
from svgpcr.simulate.noise import smooth_noise

Mask = NDArray[np.uint8]
"""(row, column): 0 where there is nothing to draw, i + 1 on class i."""

STEP_PX = 4
"""People draw on a grid this coarse."""
SHARED_SHARE = 1 / 5
SHARED_AT_LEAST = 2


@dataclass(frozen=True)
class Person:
    name: str
    error_rate: float
    """The share of all tissue that they label without looking."""
    favourite: int | None = None
    """The index of the class that they then say; with None, one at random."""


@dataclass(frozen=True)
class Scale:
    """The sizes of a study's regions and of its people's mistakes, in base pixels."""

    region_px: int = 640
    blob_px: float = 80.0
    """The sigma of the blurred noise from which mistakes are cut."""
    border_px: float = 8.0
    """How far borders are smoothed and shifted."""


@dataclass(frozen=True)
class CrowdWork:
    """What a crowd drew on one slide. Every mask is on a grid of `STEP_PX`."""

    truth: Mask
    drawn: Mapping[str, Mask]
    would_draw: Mapping[str, Mask]
    """Each person's version of the whole slide, of which `drawn` is their regions."""


def standard_crowd(classes: Sequence[str]) -> tuple[Person, ...]:
    """Eight people, hard on purpose: half of them share one bias, so the majority is misled."""
    return (
        Person("careful-1", 0.05),
        Person("careful-2", 0.05),
        *(
            Person(f"overcalls-{classes[0]}-{number}", rate, favourite=0)
            for number, rate in enumerate((0.35, 0.43, 0.51, 0.59), 1)
        ),
        Person(f"overcalls-{classes[1]}", 0.67, favourite=1),
        Person("careless", 0.70),
    )


def mild_crowd(classes: Sequence[str]) -> tuple[Person, ...]:
    """The standard crowd with a third of its error rates."""
    return tuple(replace(one, error_rate=one.error_rate / 3) for one in standard_crowd(classes))


def simulate_crowd(
    truths: Sequence[Mask],
    n_classes: int,
    people: Sequence[Person],
    seed: int,
    scale: Scale = Scale(),
) -> list[CrowdWork]:
    """Has `people` outline each slide, given its truth in base pixels."""
    random = np.random.default_rng(seed)
    turns = itertools.cycle(person.name for person in people)
    work = []
    for base_truth in truths:
        truth = coarsened(base_truth)
        would_draw = {one.name: imitate(truth, n_classes, one, random, scale) for one in people}
        drawn = {name: np.zeros_like(truth) for name in would_draw}
        regions = list(_regions(truth, scale.region_px // STEP_PX))
        n_shared = max(SHARED_AT_LEAST, round(SHARED_SHARE * len(regions)))
        for place, index in enumerate(random.permutation(len(regions))):
            for name in would_draw if place < n_shared else [next(turns)]:
                drawn[name][regions[index]] = would_draw[name][regions[index]]
        work.append(CrowdWork(truth, drawn, would_draw))
    return work


def imitate(
    truth: Mask, n_classes: int, person: Person, random: np.random.Generator, scale: Scale = Scale()
) -> Mask:
    """How `person` would label all of `truth`, which is on a grid of `STEP_PX`."""

    def blobs() -> NDArray[np.float32]:
        return smooth_noise(random, truth.shape, scale.blob_px / STEP_PX)

    border = scale.border_px / STEP_PX
    rows, columns = np.indices(truth.shape, dtype=np.float32)
    shifted = columns + border / 2 * blobs(), rows + border / 2 * blobs()
    nearness = [
        cv2.GaussianBlur((truth == index + 1).astype(np.float32), (0, 0), border)
        for index in range(n_classes)
    ]
    outlined = np.argmax(
        [cv2.remap(near, *shifted, cv2.INTER_LINEAR) + 1e-3 * near for near in nearness], axis=0
    )
    guessed = np.argmax([blobs() for _ in range(n_classes)], axis=0)
    lapse = blobs()
    is_lapse = lapse < np.quantile(lapse[truth > 0], person.error_rate)
    said = np.where(is_lapse, guessed if person.favourite is None else person.favourite, outlined)
    return np.where(truth > 0, said + 1, 0).astype(np.uint8)


def true_reliability(
    work: Sequence[CrowdWork], n_classes: int, *, everywhere: bool = False
) -> dict[str, NDArray[np.float64]]:
    """Each person's (said, true) matrix, counted on what they drew; NaN for a class never met.

    With `everywhere`, it is counted as if they had drawn all of the tissue.
    """
    side = n_classes + 1
    matrices = {}
    for name in work[0].drawn:
        pairs = [
            (slide.would_draw if everywhere else slide.drawn)[name].astype(int) * side + slide.truth
            for slide in work
        ]
        counts = np.bincount(np.concatenate(pairs, axis=None), minlength=side**2)
        counts = counts.reshape(side, side)[1:, 1:]
        with np.errstate(invalid="ignore"):
            matrices[name] = counts / counts.sum(axis=0)
    return matrices


def coarsened(truth: Mask) -> Mask:
    """A mask in base pixels on the grid of `STEP_PX`, by each cell's centre."""
    return truth[STEP_PX // 2 :: STEP_PX, STEP_PX // 2 :: STEP_PX].copy()


def outlines(mask: Mask, classes: Sequence[str], step_px: int = STEP_PX) -> dict[str, MultiPolygon]:
    """The shapes of each class in `mask`, in base pixels."""
    polygons = trace(mask, Grid(step_px)).polygons
    return {classes[label - 1]: MultiPolygon(parts) for label, parts in polygons.items() if parts}


def _regions(truth: Mask, side: int) -> Iterator[tuple[slice, slice]]:
    """Squares laid from the tissue's corner, without those that hold next to none of it."""
    left, top, width, height = cv2.boundingRect(truth)
    for tile in Box(0, 0, width, height).tiles(side):
        region = tile.within(Box(-left, -top, width, height))
        if np.count_nonzero(truth[region]) >= min(side, width) * min(side, height) / 10:
            yield region
