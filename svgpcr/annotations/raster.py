"""Shapes to cells, by scanlines: time follows the borders that cross the cells asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import shapely
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.geometry import Points, polygons_of, spans
from svgpcr.grid import Bounds, Box, Grid

SCANLINES = 16
"""Lines a cell along which cover is measured. Along each line the measure is exact."""


def rasterize(geometries: Sequence[BaseGeometry], grid: Grid, cells: Box) -> NDArray[np.uint8]:
    """(row, column): i + 1 where the cell's centre lies in `geometries[i]`, else 0."""
    labels = np.zeros(cells.shape, np.uint8)
    for label, geometry, box in _reaching(geometries, grid, cells):
        row, x, sign = _crossings(geometry, grid, box, lines_per_cell=1)
        steps = np.zeros((box.height, box.width + 1), np.int8)
        np.add.at(steps, (row, np.ceil(x - 0.5).astype(np.intp)), sign)
        inside = steps.cumsum(axis=1, dtype=np.int8)[:, :-1] != 0
        np.copyto(labels[box.within(cells)], label, where=inside)
    return labels


def label_cells(
    geometries: Sequence[BaseGeometry], grid: Grid, cells: Box, window: int = 1
) -> NDArray[np.uint8]:
    """(row, column): i + 1 where `geometries[i]` covers at least half of a cell's window, else 0.

    The window is `window` cells (an odd number) each way, centred on the cell.
    """
    labels = np.zeros(cells.shape, np.uint8)
    for label, geometry, box in _reaching(geometries, grid, cells):
        shares = cover(geometry, grid, box.grown(window // 2))
        for axis in (0, 1) if window > 1 else ():
            shares = sliding_window_view(shares, window, axis).mean(axis=-1)
        np.copyto(labels[box.within(cells)], label, where=shares >= 0.5 - 1e-9)
    return labels


def _reaching(
    geometries: Sequence[BaseGeometry], grid: Grid, cells: Box
) -> Iterator[tuple[np.uint8, BaseGeometry, Box]]:
    """Each geometry whose bounds reach `cells`, with its label and the cells that they reach."""
    left, top, right, bottom = grid.bounds(cells)
    for index, geometry in enumerate(geometries):
        bounds = geometry.bounds  # NaN where it is empty, which fails every comparison.
        if bounds[0] < right and bounds[1] < bottom and bounds[2] > left and bounds[3] > top:
            box = grid.covering(bounds) & cells
            if not box.is_empty:
                yield np.uint8(index + 1), geometry, box


def cover(geometry: BaseGeometry, grid: Grid, box: Box) -> NDArray[np.float64]:
    """(row, column): the share of each cell that `geometry` covers."""
    row, x, sign = _crossings(geometry, grid, box, SCANLINES)
    column, stride = x.astype(np.intp), box.width + 2
    place, beyond = row * stride + column, (x - column) * sign
    steps = np.bincount(np.r_[place, place + 1], np.r_[sign - beyond, beyond], box.height * stride)
    return (steps / SCANLINES).reshape(-1, stride).cumsum(axis=1, dtype=np.float64)[:, :-2]


def _crossings(
    geometry: BaseGeometry, grid: Grid, box: Box, lines_per_cell: int
) -> tuple[NDArray[np.intp], NDArray[np.float64], NDArray[np.int8]]:
    """Where scanlines cross the border: the row and x in `box`, and 1 going in or -1 going out."""
    start, end = map(grid.to_cells, _edges_near(geometry, grid.bounds(box)))
    heights = np.array([start[:, 1], end[:, 1]]) * lines_per_cell
    lines = np.ceil(heights - 0.5).clip(box.top * lines_per_cell, box.bottom * lines_per_cell)
    first, last = np.sort(lines.astype(np.intp), axis=0)
    edge, step = spans(last - first)
    line = first[edge] + step
    (x0, y0), (x1, y1) = start[edge].T, end[edge].T
    x = x0 + ((line + 0.5) / lines_per_cell - y0) * (x1 - x0) / (y1 - y0)
    # Rounded, so that two neighbours, which run along their border in opposite ways, agree on it.
    x = (x.round(7) - box.left).clip(0, box.width)
    return line // lines_per_cell - box.top, x, np.where(y1 < y0, 1, -1).astype(np.int8)


def _edges_near(geometry: BaseGeometry, bounds: Bounds) -> tuple[Points, Points]:
    """The starts and ends of the edges that decide what is inside, within `bounds`."""
    points, first, ring_bounds = _rings(_ByIdentity(geometry))
    left, top, right, bottom = bounds
    # A scanline leaves any other ring as often as it enters.
    reaches = (ring_bounds[:, :2] < (right, bottom)) & (ring_bounds[:, 2:] > (left, top))
    rings = np.flatnonzero(reaches[:, 0] & reaches[:, 1])
    ring, step = spans(first[rings + 1] - first[rings] - 1)
    at = first[rings][ring] + step
    y0, y1 = points[at, 1], points[at + 1, 1]
    at = at[(np.minimum(y0, y1) <= bottom) & (np.maximum(y0, y1) >= top)]
    return points[at], points[at + 1]


@dataclass(frozen=True)
class _ByIdentity:
    """A geometry's own hash reads every vertex, which would cost as much as the cache saves."""

    geometry: BaseGeometry

    def __hash__(self) -> int:
        return id(self.geometry)


@lru_cache(maxsize=1024)
def _rings(key: _ByIdentity) -> tuple[Points, NDArray[np.intp], NDArray[np.float64]]:
    """All points, with the inside on their right; where each ring starts; and its bounds.

    They are kept, because one geometry is labelled block after block.
    """
    rings = shapely.get_rings(shapely.orient_polygons(polygons_of(key.geometry)))
    first = np.r_[0, np.cumsum(shapely.get_num_coordinates(rings))]
    return shapely.get_coordinates(rings), first, shapely.bounds(rings)
