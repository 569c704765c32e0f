"""Simulated annotators, each with a style of drawing, who outline any true masks."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from shapely import MultiPolygon

from svgpcr.annotations.vectorize.trace import trace
from svgpcr.grid import Box, Grid
from svgpcr.simulate.styles import Mask, Style, Tissue

STEP_UM = 2.0
"""People draw on a grid about this coarse."""
SHARED_AT_LEAST = 2


@dataclass(frozen=True)
class Person:
    name: str
    style: Style
    where: Literal["in turn", "shared", "a quarter", "everywhere"] = "in turn"
    """Regions go to those who draw `in turn`, and a few `shared` ones to all of them."""


@dataclass(frozen=True)
class Layout:
    """How a study's work is shared out, and the size of its people's slips."""

    region_um: float = 200
    shared: float = 0.15
    blob_um: float = 24
    border_um: float = 2.4


@dataclass(frozen=True)
class CrowdWork:
    """What a crowd drew on one slide. Every mask is on a grid of `step_px` base pixels."""

    step_px: int
    truth: Mask
    drawn: Mapping[str, Mask]


def simulate_crowd(
    truths: Sequence[Mask],
    mpp: float,
    n_classes: int,
    people: Sequence[Person],
    seed: int,
    layout: Layout = Layout(),
) -> list[CrowdWork]:
    """Has `people` outline each slide, given its truth in base pixels.

    A person's drawing does not change when others are added after her, unless they draw `in turn`.
    """
    step_px, dealer = max(1, round(STEP_UM / mpp)), np.random.default_rng(seed)
    step_um, randoms = step_px * mpp, dealer.spawn(len(people))
    coarse = [coarsened(truth, step_px) for truth in truths]
    side = round(layout.region_um / step_um)
    regions = [(slide, at) for slide, truth in enumerate(coarse) for at in _regions(truth, side)]
    regions = [regions[index] for index in dealer.permutation(len(regions))]
    n_shared = max(SHARED_AT_LEAST, round(layout.shared * len(regions)))
    in_turn, turns = sum(one.where == "in turn" for one in people), itertools.count(n_shared)
    drawn: list[dict[str, Mask]] = [{} for _ in truths]
    for person, random in zip(people, randoms, strict=True):
        would_draw = []
        for slide, truth in enumerate(coarse):
            tissue = Tissue(truth, n_classes, step_um, random, layout.blob_um, layout.border_um)
            would_draw.append(person.style(tissue) if truth.any() else truth)
            drawn[slide][person.name] = would_draw[slide] * (person.where == "everywhere")
        hers = regions[:n_shared] if person.where in ("in turn", "shared") else []
        if person.where == "in turn":
            hers += regions[next(turns) :: in_turn]
        elif person.where == "a quarter":
            hers = [regions[index] for index in random.permutation(len(regions))[::4]]
        for slide, at in hers:
            drawn[slide][person.name][at] = would_draw[slide][at]
    return [CrowdWork(step_px, *parts) for parts in zip(coarse, drawn, strict=True)]


def true_counts(work: Sequence[CrowdWork], n_classes: int) -> dict[str, NDArray[np.int64]]:
    """Each person's (said, true) cells."""
    side = n_classes + 1
    matrices = {}
    for name in work[0].drawn:
        pairs = [slide.drawn[name].astype(int) * side + slide.truth for slide in work]
        counts = np.bincount(np.concatenate(pairs, axis=None), minlength=side**2)
        matrices[name] = counts.reshape(side, side)[1:, 1:]
    return matrices


def coarsened(truth: Mask, step_px: int) -> Mask:
    """A mask in base pixels on a grid of `step_px`, by each cell's centre."""
    return truth[step_px // 2 :: step_px, step_px // 2 :: step_px].copy()


def outlines(mask: Mask, classes: Sequence[str], step_px: int) -> dict[str, MultiPolygon]:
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
