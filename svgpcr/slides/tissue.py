"""Where a slide has tissue."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from svgpcr.grid import Box, Grid
from svgpcr.slides.pixels import ScaledSlide
from svgpcr.slides.slide import Pixels

MASK_MPP = 8.0
WIDEST_CLEFT_UM = 56
LARGEST_HOLE_UM2 = 200**2
HALF_COVER = 127
SQUARE = np.ones((3, 3), np.uint8)
PART_PX = 1024
MARGIN_PX = 128
"""The mask is made in parts, each seeing this far around itself, so memory does not grow."""


@dataclass(frozen=True)
class TissueMask:
    grid: Grid
    cover: NDArray[np.uint8]
    """(row, column): 255 in tissue, 0 on glass, and in between along their border."""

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
    def area_px(self) -> float:
        return float(self.cover.sum(dtype=np.int64)) / 255 * self.grid.cell_px**2


def _window(
    positions: NDArray[np.float64], length: int
) -> tuple[slice, NDArray[np.float32], NDArray[np.bool_]]:
    """The pixels around `positions`, the positions among those, and which are on the slide."""
    # In thirty-seconds, float32 holds a position exactly, wherever the window starts.
    centres = np.clip((32 * positions).round() / 32 - 0.5, 0, length - 1)
    first = int(centres[0])
    inside = (positions >= 0) & (positions <= length)
    return slice(first, int(centres[-1]) + 2), (centres - first).astype(np.float32), inside


def find_tissue(overview: ScaledSlide) -> TissueMask:
    """The tissue of a slide seen at `MASK_MPP`."""
    cover = np.zeros(overview.box.shape, np.uint8)
    for part in overview.box.split(PART_PX):
        around = part.grown(MARGIN_PX) & overview.box
        cover[part.within(overview.box)] = _cover(overview.overview(around))[part.within(around)]
    return TissueMask(overview.grid, cover)


def _cover(pixels: Pixels) -> NDArray[np.uint8]:
    """Stained pixels, with the clefts, lumina and fat cells between them.

    The thresholds are fixed, since one found from the picture would cut a slide that is all
    tissue in two. Pure white is where a scanner stored nothing; black is that, or ink.
    """
    red, green, blue = cv2.split(pixels)
    brightest = np.maximum(np.maximum(red, green), blue)
    darkest = np.minimum(np.minimum(red, green), blue)
    scanned = (darkest < 255) & (brightest > 48)
    chroma = brightest - darkest
    stained = scanned & (chroma >= 15)
    if not stained.any():
        return np.zeros(stained.shape, np.uint8)
    width = round(WIDEST_CLEFT_UM / MASK_MPP)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
    # Amid glass, a strip between the tissue and the picture's edge is neither cleft nor hole.
    closed = cv2.morphologyEx(np.pad(stained, width).astype(np.uint8), cv2.MORPH_CLOSE, disc)
    _, gaps, sizes, _ = cv2.connectedComponentsWithStats(1 - closed, connectivity=4)
    is_hole = sizes[:, cv2.CC_STAT_AREA] * MASK_MPP**2 <= LARGEST_HOLE_UM2
    is_hole[gaps[0, 0]] = False
    tissue = ((closed > 0) | is_hole[np.asarray(gaps, np.int32)])[
        width:-width, width:-width
    ] & scanned
    # A pixel on the rim is covered by as much as it has of its neighbours' colour.
    inner = cv2.erode(tissue.astype(np.uint8), SQUARE) > 0
    share = chroma / np.maximum(0.8 * cv2.dilate(chroma, SQUARE), 1, dtype=np.float32)
    return np.asarray(255 * np.maximum(inner, tissue * share.clip(max=1)), np.uint8)
