"""Where a slide has tissue."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from svgpcr.grid import Box, Grid
from svgpcr.slides.slide import Header

HALF_COVER = 127
NOTABLE_INK = 0.01
"""As a share of the tissue."""


@dataclass(frozen=True)
class TissueMask:
    grid: Grid
    cover: NDArray[np.uint8]
    """(row, column): 255 in tissue, 0 on glass, and in between along their border."""
    ink_px: float = 0.0
    """The area, in base pixels, that was left out as pen ink."""

    def on(self, grid: Grid, cells: Box) -> NDArray[np.bool_]:
        """Which of `cells` have their centre in tissue. Cells off the slide have not."""
        steps = np.arange(max(cells.shape))[:, None] + np.array([cells.left, cells.top]) + 0.5
        x, y = self.grid.to_cells(grid.to_base(steps)).T
        (rows, down, in_rows), (columns, across, in_columns) = (
            _window(y[: cells.height], self.cover.shape[0]),
            _window(x[: cells.width], self.cover.shape[1]),
        )
        near = self.cover[rows, columns]
        if near.min() == near.max():
            return np.asarray((near[0, 0] > HALF_COVER) & in_rows[:, None] & in_columns)
        places = np.meshgrid(across, down)
        cover = cv2.remap(near, places[0], places[1], cv2.INTER_LINEAR)
        return np.asarray((cover > HALF_COVER) & in_rows[:, None] & in_columns)

    @property
    def box(self) -> Box:
        return Box(0, 0, self.cover.shape[1], self.cover.shape[0])

    @property
    def solid(self) -> NDArray[np.bool_]:
        """(row, column): the pixels that are mostly tissue."""
        return self.cover > HALF_COVER

    @property
    def area_px(self) -> float:
        return float(self.cover.sum(dtype=np.int64)) / 255 * self.grid.cell_px**2

    def remarks(self, header: Header) -> list[str]:
        if self.ink_px <= NOTABLE_INK * self.area_px:
            return []
        return [
            f"{self.ink_px * (header.mpp / 1000) ** 2:.3g} mm² of {header.name} looks like pen "
            "ink. It is left out of the map, with any tissue under it."
        ]

    def with_lumina(self) -> "TissueMask":
        """With all that the tissue encloses, however large."""
        solid = self.solid.astype(np.uint8)
        outlines, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(solid, outlines, -1, (255,), cv2.FILLED)
        inner = cv2.erode(solid, np.ones((3, 3), np.uint8))
        return replace(self, cover=np.maximum(self.cover, inner, dtype=np.uint8))


def _window(
    positions: NDArray[np.float64], length: int
) -> tuple[slice, NDArray[np.float32], NDArray[np.bool_]]:
    """The pixels around `positions`, the positions among those, and which are on the slide."""
    # In thirty-seconds, float32 holds a position exactly, wherever the window starts.
    centres = np.clip((32 * positions).round() / 32 - 0.5, 0, length - 1)
    first = int(centres[0])
    inside = (positions >= 0) & (positions <= length)
    return slice(first, int(centres[-1]) + 2), (centres - first).astype(np.float32), inside
