"""One person's overlapping shapes on a slide, flattened to one vote at each spot."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.geometry import (
    Geometries,
    TooManyOverlapsError,
    overlapping_pairs,
    polygonal,
    polygons_of,
)
from svgpcr.study.config import EXCLUDE, NO_CLASS, ROI

SLIVER_PX2 = 1e-3
"""Less than this is what rounding leaves where two outlines coincide."""
SHALLOW_PILE = 8
"""Pairs whose bounds overlap, for each shape, up to which shapes are cut one by one."""


def flatten(
    shapes: Sequence[tuple[str, BaseGeometry]],
    undrawn: str | None,
    slide: BaseGeometry,
    are_disjoint: bool = False,
) -> dict[str, BaseGeometry]:
    """Disjoint areas by class, from shapes with their class or reserved group, in any order.

    The smaller of two shapes lies on top, exclusions lie above all, and a region of interest
    lies below all, as the `undrawn` class if there is one. Shapes known to be disjoint, as those of
    one mask are, skip the costly part.
    """
    depth = {EXCLUDE: 0, ROI: 2}
    ordered = sorted(
        ((name, geometry) for name, geometry in shapes if name != ROI or undrawn),
        key=lambda shape: (depth.get(shape[0], 1), shape[1].area, shape[0], shape[1].bounds),
    )
    names = np.array([undrawn if name == ROI else name for name, _ in ordered], dtype=object)
    geometries = np.array([geometry for _, geometry in ordered], dtype=object)
    areas = _by_class(geometries, names) if are_disjoint else _stacked(geometries, names)
    clipped = {
        name: area if slide.covers(area.envelope) else polygonal(area & slide)
        for name, area in sorted(areas.items())
    }
    return {name: area for name, area in clipped.items() if area.area > SLIVER_PX2}


def _stacked(geometries: Geometries, names: Geometries) -> dict[str, BaseGeometry]:
    """What shows of each class, where earlier shapes cover later ones.

    A deep pile is flattened in halves. Cutting each shape by all above it would take the square
    of their number.
    """
    with suppress(TooManyOverlapsError):
        pairs = overlapping_pairs(geometries, SHALLOW_PILE * len(geometries))
        return _by_class(_uncovered(geometries, names, pairs), names)
    half = len(geometries) // 2
    top = _stacked(geometries[:half], names[:half])
    bottom = _stacked(geometries[half:], names[half:])
    overlapping_pairs(polygons_of(np.array([*top.values(), *bottom.values()], dtype=object)))
    cover = shapely.union_all(geometries[:half])
    return top | {
        name: polygonal(shapely.union_all([top.get(name), polygonal(area - cover)]))
        for name, area in bottom.items()
    }


def _by_class(geometries: Geometries, names: Geometries) -> dict[str, BaseGeometry]:
    return {name: _merged(geometries[names == name]) for name in set(names[_votes(names)])}


def _votes(names: Geometries) -> NDArray[np.bool_]:
    return np.asarray((names != EXCLUDE) & (names != NO_CLASS))


def _uncovered(geometries: Geometries, names: Geometries, pairs: NDArray[np.intp]) -> Geometries:
    """Each voting shape, less the earlier shapes of other names."""
    above, below = pairs
    matters = _votes(names)[below] & (names[above] != names[below])
    above, below = above[matters], below[matters]
    # The shapes of a corrected layer abut along every border, and need no cutting.
    covers = insides_meet(geometries[below], geometries[above])
    covering = defaultdict(list)
    for top, bottom in zip(above[covers].tolist(), below[covers].tolist(), strict=True):
        covering[bottom].append(top)
    visible = geometries.copy()
    for bottom, tops in covering.items():
        visible[bottom] = geometries[bottom].difference(_merged(geometries[sorted(tops)]))
    return visible


def insides_meet(larger: Geometries, smaller: Geometries) -> NDArray[np.bool_]:
    """For each pair, whether the two share area and not just a border."""
    shapely.prepare(larger)
    meet = shapely.intersects(larger, smaller)
    meet[meet] = ~shapely.touches(larger[meet], smaller[meet])
    shapely.destroy_prepared(larger)
    return meet


def _merged(geometries: Geometries) -> BaseGeometry:
    if len(geometries) == 1:
        return polygonal(geometries[0])
    return polygonal(shapely.disjoint_subset_union_all([polygonal(one) for one in geometries]))
