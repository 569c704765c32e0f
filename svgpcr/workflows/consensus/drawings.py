"""Everyone's drawings on one slide, read a bounded piece at a time."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.geometry import polygons_of
from svgpcr.annotations.raster import rasterize
from svgpcr.grid import Box, Grid
from svgpcr.model.votes import Indices

MOST_VOTES = 2**19
"""In one piece. The more people have drawn on a spot, the smaller are its pieces."""
PIECES_A_SIDE = 4

Piece = tuple[Box, Indices, NDArray[np.uint8]]
"""Some cells; the people who drew there; and (person, row, column) the class from 1, or 0."""


class Drawings:
    """What `people` drew as one of `classes`. A shape votes where it holds a cell's centre."""

    def __init__(
        self,
        drawn: Mapping[str, Mapping[str, BaseGeometry]],
        people: Sequence[str],
        classes: Sequence[str],
        grid: Grid,
    ) -> None:
        self._grid = grid
        self._shapes = {
            people.index(person): [shapes.get(name, shapely.Polygon()) for name in classes]
            for person, shapes in drawn.items()
        }
        parts = [polygons_of(np.array(shapes)) for shapes in self._shapes.values()]
        self._owner = np.repeat(list(self._shapes), list(map(len, parts)))
        self._tree = shapely.STRtree(np.concatenate(parts))

    def tiles(self, cells: Box, side: int) -> list[Box]:
        """Those tiles of `cells` that someone has drawn on."""
        tiles = list(cells.tiles(side))
        outlines = shapely.box(*np.transpose([self._grid.bounds(tile) for tile in tiles]))
        touched = shapely.STRtree(outlines).query(self._tree.geometries, "intersects")[1]
        return [tiles[index] for index in np.unique(touched)]

    def pieces(self, tile: Box) -> Iterator[Piece]:
        """They are cut at even rows and columns."""
        near = self._tree.query(shapely.box(*self._grid.bounds(tile)))
        people = np.unique(self._owner[near])
        shapes = [self._shapes[person] for person in people]
        # Each call to rasterize has a fixed cost, and its bytes are far smaller than votes.
        for part in tile.tiles(PIECES_A_SIDE * _side(len(people))):
            said = np.empty((len(people), *part.shape), np.uint8)
            for plane, own in zip(said, shapes, strict=True):
                plane[:] = rasterize(own, self._grid, part)
            for cells in part.tiles(_side(len(people))):
                if (piece := said[:, *cells.within(part)]).any():
                    yield cells, people, piece


def _side(n_people: int) -> int:
    return 1 << int(math.log(MOST_VOTES / n_people, 4))
