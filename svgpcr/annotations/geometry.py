"""Plane geometry in base pixels. Unusable coordinates raise ValueError, for a reader to place."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon, Polygon
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations import limits

Points = NDArray[np.float64]
"""(point, xy)."""
Geometries = NDArray[np.object_]

_ANGLES = np.linspace(0, 2 * math.pi, 128, endpoint=False)
# Slightly enlarged, so that the polygon has the area of the true circle.
_UNIT_CIRCLE = np.c_[np.cos(_ANGLES), np.sin(_ANGLES)] * math.sqrt(_ANGLES[1] / np.sin(_ANGLES[1]))
_UNIT_SQUARE = np.array([[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]])


class TooManyOverlapsError(ValueError):
    """Shapes or edges overlap more often than a limit allows."""


def as_points(values: Any) -> Points:
    """Rows of x, y and perhaps z, as checked (point, xy)."""
    points = np.asarray(values, dtype=np.float64)
    if points.shape == (0,):
        return np.empty((0, 2))
    if points.ndim != 2 or points.shape[1] < 2:
        raise ValueError("a point needs an x and a y")
    if not np.abs(points[:, :2]).max() <= limits.COORDINATE_PX:
        raise ValueError(f"a coordinate is not a number within ±{limits.COORDINATE_PX:,} pixels")
    # Differences far below a pixel mean nothing, and can defeat exact geometry.
    return points[:, :2].round(6)


def box_points(
    center: Sequence[float], size: Sequence[float], rotation: float = 0.0, oval: bool = False
) -> Points:
    """A rectangle, or the ellipse in it, turned clockwise on screen by `rotation` radians."""
    middle, sides = as_points([center[:2], size])
    cos, sin = math.cos(rotation), math.sin(rotation)
    upright = (_UNIT_CIRCLE if oval else _UNIT_SQUARE) * sides / 2
    return as_points(middle + upright @ np.array([[cos, sin], [-sin, cos]]))


def step_lengths(line: Points) -> NDArray[np.float64]:
    return np.asarray(np.hypot(*np.diff(line, axis=0).T))


def nearly_closes(line: Points) -> bool:
    """Whether a line's ends are within a tenth of its length, as when a pen is lifted early."""
    return len(line) > 2 and bool(math.dist(line[0], line[-1]) <= step_lengths(line).sum() / 10)


def enclosed(shell: Points, holes: Sequence[Points] = ()) -> tuple[BaseGeometry, bool]:
    """All that `shell` encloses, less its holes, and whether that took a repair."""
    if len(shell) < 3:
        return Polygon(), False
    holes = [hole for hole in holes if len(hole) >= 3]
    polygon = Polygon(shell, holes)
    if polygon.is_valid:
        return polygon, False
    gaps = np.array([enclosed(hole)[0] for hole in holes], dtype=object)
    overlapping_pairs(gaps)
    return polygonal(_filled(shell).difference(shapely.union_all(gaps))), True


def _filled(ring: Points) -> BaseGeometry:
    """Every face that a self-crossing ring cuts off, however often it is circled."""
    require_few_crossings(np.concatenate([ring, ring[:1]]))
    lines = shapely.get_parts(shapely.union_all([shapely.LinearRing(ring)]))
    return shapely.coverage_union_all(shapely.get_parts(shapely.polygonize(lines)))


def require_few_crossings(line: Points) -> None:
    """Work on a line follows its crossings, whose number can be the square of its length."""
    edges = np.asarray(shapely.linestrings(np.stack([line[:-1], line[1:]], axis=1)))
    overlapping_pairs(edges, limits.CROSSINGS, expected=len(edges))


def overlapping_pairs(
    geometries: Geometries, limit: int = limits.OVERLAPS, expected: int = 0
) -> NDArray[np.intp]:
    """(2, pair): the indices, lower first, of geometries whose bounds overlap.

    Their number can be the square of the input's, so it is counted in steps against the limit.
    """
    tree, found, count = shapely.STRtree(geometries), [np.empty((2, 0), np.intp)], 0
    for start in range(0, len(geometries), 64):
        pairs = tree.query(geometries[start : start + 64]) + np.array([[start], [0]])
        found.append(pairs[:, pairs[0] < pairs[1]])
        count += found[-1].shape[1]
        if count > limit + expected:
            raise TooManyOverlapsError(f"outlines overlap more than the limit of {limit:,} times")
    return np.concatenate(found, axis=1)


def polygons_of(geometries: BaseGeometry | Geometries) -> Geometries:
    """The polygons in any geometries, without the stray lines and points that overlays leave."""
    parts = shapely.get_parts(geometries)
    if (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
        return polygons_of(parts)
    return parts[shapely.area(parts) > 0]


def polygonal(geometry: BaseGeometry) -> BaseGeometry:
    """`geometry` as one polygon or multipolygon."""
    if isinstance(geometry, Polygon | MultiPolygon):
        return geometry
    return MultiPolygon(list(polygons_of(geometry)))


def rings_of(polygons: Sequence[Polygon], with_z: bool = False) -> list[list[Points]]:
    """Each polygon's shell and then its holes, every ring ending where it starts."""
    rings, owner = shapely.get_rings(np.array(polygons, dtype=object), return_index=True)
    points = shapely.get_coordinates(rings)
    points = np.pad(points, ((0, 0), (0, int(with_z))))
    ends = np.cumsum(shapely.get_num_coordinates(rings)).tolist()
    grouped: list[list[Points]] = [[] for _ in polygons]
    for index, start, end in zip(owner.tolist(), [0, *ends], ends, strict=False):
        grouped[index].append(points[start:end])
    return [group for group in grouped if group]


def spans(lengths: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For spans laid end to end: the span of each place, and the place's number within it."""
    span = np.repeat(np.arange(len(lengths)), lengths)
    return span, np.arange(len(span)) - (np.cumsum(lengths) - lengths)[span]
