"""A grid of classes to merged, valid polygons with no gaps or overlaps."""

from dataclasses import dataclass, replace

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Polygon
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.geometry import Geometries, Points, polygons_of
from svgpcr.annotations.vectorize.borders import Borders, Indices, find_borders
from svgpcr.annotations.vectorize.simplify import straighten
from svgpcr.grid import Box, Grid

MAX_VERTICES = 500_000
"""Above this, HistomicsUI shows a layer only in parts."""
MAX_HOLES = 5_000
"""In one polygon. A viewer's time to fill it grows with its holes times its vertices."""
DECIMALS = 2


@dataclass(frozen=True)
class Traced:
    polygons: dict[int, list[Polygon]]
    """For each label that occurs, in base pixels."""
    coarsened: bool
    """Whether cells were merged to stay within the budget."""


def trace(
    labels: NDArray[np.uint8],
    grid: Grid,
    clip: BaseGeometry | None = None,
    max_vertices: int = MAX_VERTICES,
) -> Traced:
    """Outlines every label but 0, with straight lines that rasterise back to `labels` exactly.

    A map that is too intricate for `max_vertices` is traced from ever larger cells instead.
    """
    extent = shapely.box(*grid.bounds(Box(0, 0, labels.shape[1], labels.shape[0])))
    coarsened = False
    while True:
        # Staircases shed most of their nodes, but hardly ever enough to fit from beyond this.
        borders = find_borders(labels, max_nodes=max(3 * max_vertices, 4))
        if borders is not None and np.bincount(borders.polygon).max(initial=0) <= MAX_HOLES + 1:
            points, ring = straighten(borders)
            if len(points) <= max_vertices or labels.size == 1:
                break
        labels, grid, coarsened = _halved(labels), replace(grid, cell_px=2 * grid.cell_px), True
    polygons = _polygons(borders, grid.to_base(points).round(DECIMALS), ring)
    if coarsened:  # Larger cells can reach past the last row and column.
        clip = extent if clip is None else clip.intersection(extent)
    if clip is not None:
        polygons = {label: _clipped(found, clip) for label, found in polygons.items()}
    return Traced(
        {label: list(found) for label, found in polygons.items() if len(found)}, coarsened
    )


def outline(labels: NDArray[np.uint8], grid: Grid, max_nodes: int) -> dict[int, Geometries] | None:
    """Each label's polygons exactly along its cells' sides, or None past `max_nodes` corners."""
    borders = find_borders(labels, max_nodes)
    if borders is None:
        return None
    corners = borders.node_xy[borders.start].astype(np.float64)
    return _polygons(borders, grid.to_base(corners), borders.ring)


def _polygons(borders: Borders, base_xy: Points, ring: Indices) -> dict[int, Geometries]:
    if not len(base_xy):
        return {}
    rings = np.asarray(shapely.linearrings(base_xy, indices=ring))
    polygons = np.asarray(shapely.polygons(rings, indices=borders.polygon))
    shells = np.searchsorted(borders.polygon, np.arange(len(polygons)))
    label = borders.label[np.searchsorted(borders.ring, shells)]
    return {int(value): polygons[label == value] for value in np.unique(label)}


def _clipped(polygons: Geometries, clip: BaseGeometry) -> Geometries:
    shapely.prepare(clip)
    whole = shapely.covers(clip, polygons)
    return np.append(polygons[whole], polygons_of(shapely.intersection(polygons[~whole], clip)))


def _halved(labels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The commonest label of each 2 × 2 cells. Ties go by place, so they favour no class."""
    strips = []
    for top in range(0, len(labels), 256):
        strip = labels[top : top + 256]
        strip = np.pad(strip, [(0, side % 2) for side in strip.shape], mode="edge")
        a, b, c, d = (strip[row::2, column::2].copy() for row in (0, 1) for column in (0, 1))
        strips.append(np.where((b == c) | (b == d), b, np.where(c == d, c, a)))
    return np.concatenate(strips)
