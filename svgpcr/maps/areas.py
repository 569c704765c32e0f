"""Areas, counted on a map's labels. Its polygons may have been coarsened, and would miss some."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.raster import cover
from svgpcr.grid import Box, Grid

UNCLASSIFIED = 255
"""The label of tissue that is unlike any class. No tissue is 0, and the classes count from 1."""

LabelTiles = tuple[Iterable[tuple[Box, NDArray[np.uint8]]], Grid]
"""The labels in some boxes of a grid. All other cells are 0."""


@dataclass(frozen=True)
class Areas:
    classes_mm2: Mapping[str, float]
    unclassified_mm2: float

    def __str__(self) -> str:
        return ", ".join(f"{name} {area:.4g} mm²" for name, area in self.classes_mm2.items())

    @property
    def classified_mm2(self) -> float:
        return sum(self.classes_mm2.values())

    @property
    def tissue_mm2(self) -> float:
        return self.classified_mm2 + self.unclassified_mm2

    @property
    def shares(self) -> dict[str, float]:
        """Each class's share of the classified tissue; NaN where there is none."""
        total_mm2 = self.classified_mm2 or np.nan
        return {name: area / total_mm2 for name, area in self.classes_mm2.items()}


def count_areas(
    tiles: LabelTiles, within: BaseGeometry, classes: Sequence[str], mpp: float
) -> Areas:
    """A cell counts by its share that lies `within`."""
    parts, grid = tiles
    shapely.prepare(within)
    cells = np.zeros(UNCLASSIFIED + 1)
    for box, labels in parts:
        outline = shapely.box(*grid.bounds(box))
        if within.intersects(outline) and labels.any():
            inside = None if within.covers(outline) else cover(within, grid, box).ravel()
            cells += np.bincount(labels.ravel(), inside, len(cells))
    _, *areas_mm2, unclassified_mm2 = (in_mm2(count * grid.cell_px**2, mpp) for count in cells)
    return Areas(dict(zip(classes, areas_mm2, strict=False)), unclassified_mm2)


def in_mm2(area_px: float, mpp: float) -> float:
    return abs(round(float(area_px) * (mpp / 1000) ** 2, 8))
