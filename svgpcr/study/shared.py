"""Shared regions: the tissue that two or more people drew, on which they can be compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from shapely import Polygon
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.geometry import Geometries, polygonal, polygons_of
from svgpcr.slides.slide import Header

SLIVER_UM = 16.0
"""Two people whose drawings overlap by less than this are neighbours, and share no region."""
LEAST_OVERLAP = 0.1
"""A shape that is itself as thin as a sliver is shared if this much of it is overlapped."""


@dataclass(frozen=True)
class Shared:
    regions: tuple[Polygon, ...]
    """Disjoint, in base pixels, whatever classes were drawn in them."""
    people: frozenset[str]
    """Those who drew in them."""


def shared_regions(drawn: Mapping[str, Mapping[str, BaseGeometry]], header: Header) -> Shared:
    """Where people's drawings on one slide overlap, apart from slivers along their borders."""
    if len(drawn) < 2:
        return Shared((), frozenset())
    own = {person: shapely.union_all([*areas.values()]) for person, areas in drawn.items()}
    sliver_px = header.rough_px(SLIVER_UM)
    _, twice = _covered([*own.values()])
    # Growing first heals the hairline gaps that people leave between neighbouring outlines.
    healed = twice.simplify(sliver_px / 32).buffer(sliver_px / 4, join_style="mitre")
    cores = healed.buffer(-3 * sliver_px / 4, join_style="mitre")
    wide = cores.buffer(sliver_px / 2, join_style="mitre")
    thin = _thin_overlaps(polygons_of(np.array([*own.values()])), twice, wide, sliver_px)
    shared = shapely.union_all([wide, *thin])
    # Someone who only grazes a region that others share has no part in it.
    deep = shapely.STRtree([*polygons_of(cores), *np.atleast_1d(shapely.point_on_surface(thin))])
    people = frozenset(one for one, area in own.items() if len(deep.query(area, "intersects")))
    return Shared(tuple(polygons_of(shared)), people)


def _covered(areas: Sequence[BaseGeometry]) -> tuple[BaseGeometry, BaseGeometry]:
    """What `areas` cover at least once, and at least twice. Halving keeps each overlay small."""
    if len(areas) == 1:
        return areas[0], Polygon()
    (first, first_twice), (second, second_twice) = (
        _covered(half) for half in (areas[: len(areas) // 2], areas[len(areas) // 2 :])
    )
    return first | second, shapely.union_all([first_twice, second_twice, polygonal(first & second)])


def _thin_overlaps(
    shapes: Geometries, twice: BaseGeometry, wide: BaseGeometry, sliver_px: float
) -> Geometries:
    """The overlapped parts of marks and small dabs, which are thin without being slivers."""
    thin = shapes[2 * shapely.area(shapes) < sliver_px * shapely.length(shapes)]
    shapely.prepare(wide)
    thin, pieces = thin[~shapely.covers(wide, thin)], polygons_of(twice)
    shape, piece = shapely.STRtree(pieces).query(thin, "intersects")
    overlaps = shapely.intersection(thin[shape], pieces[piece])
    overlapped = np.bincount(shape, shapely.area(overlaps), len(thin)) / shapely.area(thin)
    return polygons_of(overlaps[overlapped[shape] >= LEAST_OVERLAP])
