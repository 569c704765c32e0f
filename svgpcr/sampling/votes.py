"""From drawings to votes on cells."""

from collections.abc import Mapping, Sequence

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.raster import label_cells
from svgpcr.grid import Box, Grid
from svgpcr.model.votes import Votes


def said_by(
    people: Sequence[str],
    drawn: Mapping[str, Mapping[str, BaseGeometry]],
    classes: Sequence[str],
    grid: Grid,
    cells: Box,
    window: int = 1,
) -> NDArray[np.uint8]:
    """(row, column, person): the class from 1, or 0 for no vote or a class not in `classes`."""
    said = np.zeros((*cells.shape, len(people)), np.uint8)
    for person, shapes in drawn.items():
        ordered = [shapes.get(name, shapely.Polygon()) for name in classes]
        said[..., people.index(person)] = label_cells(ordered, grid, cells, window)
    return said


def as_votes(said: NDArray[np.uint8], n_classes: int) -> Votes:
    """From (cell, person), as `said_by` numbers the classes."""
    cell, person = np.nonzero(said)
    label = said[cell, person].astype(np.int64) - 1
    return Votes(cell, person, label, len(said), said.shape[1], n_classes)
