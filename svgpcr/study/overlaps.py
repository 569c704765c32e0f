"""One person's overlapping shapes on a slide, flattened to one vote at each spot."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.geometry import Geometries, overlapping_pairs, polygonal
from svgpcr.study.config import EXCLUDE, NO_CLASS, ROI

SLIVER_PX2 = 1e-3
"""Less than this is what rounding leaves where two outlines coincide."""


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
    votes = (names != EXCLUDE) & (names != NO_CLASS)
    visible = geometries if are_disjoint else _uncovered(geometries, names, votes)
    spills = votes & ~shapely.covers(slide, visible)
    visible[spills] = shapely.intersection(visible[spills], slide)
    areas = {name: _merged(visible[names == name]) for name in sorted(set(names[votes]))}
    return {name: area for name, area in areas.items() if area.area > SLIVER_PX2}


def _uncovered(geometries: Geometries, names: Geometries, votes: NDArray[np.bool_]) -> Geometries:
    """Each voting shape, less the earlier shapes of other names."""
    above, below = overlapping_pairs(geometries)
    matters = votes[below] & (names[above] != names[below])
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
