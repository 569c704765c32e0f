"""Boxes and grids: the one place that converts between base pixels and cells."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Bounds = tuple[float, float, float, float]
"""Left, top, right and bottom in base pixels, as shapely gives them."""


@dataclass(frozen=True, order=True)
class Box:
    """Whole pixels or cells from (left, top) up to, and without, (right, bottom)."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def is_empty(self) -> bool:
        return self.width <= 0 or self.height <= 0

    def __and__(self, other: "Box") -> "Box":
        left, top = max(self.left, other.left), max(self.top, other.top)
        right, bottom = min(self.right, other.right), min(self.bottom, other.bottom)
        return Box(left, top, max(left, right), max(top, bottom))

    def grown(self, margin: int) -> "Box":
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def scaled(self, factor: int) -> "Box":
        return Box(self.left * factor, self.top * factor, self.right * factor, self.bottom * factor)

    def reduced(self, factor: int) -> "Box":
        """The cells `factor` times as large that touch this box."""
        right, bottom = -(-self.right // factor), -(-self.bottom // factor)
        return Box(self.left // factor, self.top // factor, right, bottom)

    def moved(self, across: int, down: int) -> "Box":
        return Box(self.left + across, self.top + down, self.right + across, self.bottom + down)

    def trimmed(self, mask: NDArray[np.bool_]) -> "Box":
        """The least box that holds all that is true in `mask`, an array that covers this box."""
        rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
        if not len(rows):
            return Box(self.left, self.top, self.left, self.top)
        found = Box(int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1)
        return found.moved(self.left, self.top)

    def within(self, outer: "Box") -> tuple[slice, slice]:
        """The rows and columns of this box in an array that covers `outer`."""
        return (
            slice(self.top - outer.top, self.bottom - outer.top),
            slice(self.left - outer.left, self.right - outer.left),
        )

    def tiles(self, side: int) -> Iterator["Box"]:
        """This box cut along the multiples of `side`, row by row."""
        for top in range(self.top // side * side, self.bottom, side):
            for left in range(self.left // side * side, self.right, side):
                yield Box(left, top, left + side, top + side) & self

    def split(self, largest: int) -> Iterator["Box"]:
        """This box cut into the fewest near-equal parts with no side above `largest`."""
        across, down = math.ceil(self.width / largest), math.ceil(self.height / largest)
        for row in range(down):
            for column in range(across):
                yield Box(
                    self.left + self.width * column // across,
                    self.top + self.height * row // down,
                    self.left + self.width * (column + 1) // across,
                    self.top + self.height * (row + 1) // down,
                )


@dataclass(frozen=True)
class Grid:
    """Square cells over a slide. Cell (row 0, column 0) starts at (`left_px`, `top_px`)."""

    cell_px: float
    """The side of a cell in base pixels; it need not be whole."""
    left_px: float = 0.0
    top_px: float = 0.0

    def covering(self, bounds: Bounds) -> Box:
        """The cells that touch `bounds`."""
        corners = self.to_cells(np.reshape(bounds, (2, 2))).round(6)
        (left, top), (right, bottom) = np.floor(corners[0]), np.ceil(corners[1])
        return Box(int(left), int(top), int(right), int(bottom))

    def bounds(self, cells: Box) -> Bounds:
        corners = np.array([[cells.left, cells.top], [cells.right, cells.bottom]], dtype=float)
        left, top, right, bottom = self.to_base(corners).ravel().tolist()
        return left, top, right, bottom

    def to_base(self, cell_xy: NDArray[np.float64]) -> NDArray[np.float64]:
        """(point, xy) in cells to base pixels. A cell's centre is its column and row plus 0.5."""
        return np.asarray(cell_xy * self.cell_px + np.array([self.left_px, self.top_px]))

    def to_cells(self, base_xy: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray((base_xy - np.array([self.left_px, self.top_px])) / self.cell_px)

    def starting_at(self, cells: Box) -> "Grid":
        """The same cells, numbered from the corner of `cells`."""
        return Grid(self.cell_px, *self.bounds(cells)[:2])


@dataclass(frozen=True)
class Stage:
    """Where a scan lies on its glass slide, as Hamamatsu's scanners record it."""

    centre_px: tuple[float, float]
    """The middle of the scan, in base pixels."""
    centre_nm: tuple[float, float]
    """The same point, from the middle of the glass."""
    pixel_nm: tuple[float, float]

    def to_base(self, *xy_nm: float) -> list[float]:
        axes = zip(xy_nm, self.centre_nm, self.pixel_nm, self.centre_px, strict=True)
        return [(at - centre_nm) / side + centre_px for at, centre_nm, side, centre_px in axes]


class Orientation:
    """How the rows and columns that a TIFF stores are turned for showing, by its tag of 1 to 8."""

    def __init__(self, tag: int) -> None:
        self.transposes = tag in (5, 6, 7, 8)
        self._mirrors_x, self._mirrors_y = tag in (2, 3, 6, 7), tag in (3, 4, 7, 8)

    def upright(self, stored: NDArray[Any]) -> NDArray[Any]:
        turned = stored.swapaxes(0, 1) if self.transposes else stored
        return turned[:: -1 if self._mirrors_y else 1, :: -1 if self._mirrors_x else 1]

    def stored(self, box: Box, whole: Box) -> Box:
        """Where `box`, a part of the upright picture `whole`, is stored."""
        left, top, right, bottom = box.left, box.top, box.right, box.bottom
        if self._mirrors_x:
            left, right = whole.right - right, whole.right - left
        if self._mirrors_y:
            top, bottom = whole.bottom - bottom, whole.bottom - top
        return Box(top, left, bottom, right) if self.transposes else Box(left, top, right, bottom)
