"""Finding the tissue in an overview of a slide."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from svgpcr.grid import Box
from svgpcr.slides.glass import BLACK, PART_PX, SQUARE, Glass, extremes, measure_glass
from svgpcr.slides.ink import CloseUp, Mask, find_ink
from svgpcr.slides.pixels import ScaledSlide
from svgpcr.slides.slide import Pixels, Slide
from svgpcr.slides.tissue import TissueMask

MASK_MPP = 8.0
CLOSE_UP_MPP, CLOSE_UP_PX = 1.0, 40
STAINED_CHROMA = 15
"""This is fixed, since a threshold found from the picture would cut an all-tissue slide in two."""
WIDEST_CLEFT_UM = 56
LARGEST_HOLE_UM2 = 200**2
SHORTEST_WALL_UM = 64
FAINTEST_WALL_LEVELS = 4
COLORLESS_WALL_LEVELS = 16
"""JPEG drops the colour of a line fainter than this. A bolder line that is grey is no wall."""
WALL_WINDOW = np.ones((5, 5), np.uint8)
LEAST_FAT = np.ones((11, 11), np.uint8)
MARGIN_PX = 128
"""The mask is made in parts, each seeing this far around itself, to keep working arrays small."""

Cover = NDArray[np.uint8]


def find_tissue(slide: Slide, keeps_ink: bool = False) -> tuple[TissueMask, Glass]:
    """What is stained against the slide's own glass, with its clefts, small lumina and fat."""
    scaled = ScaledSlide(slide, MASK_MPP / slide.header.mpp, blank=0)
    overview = scaled.overview(scaled.box)
    glass = measure_glass(overview)
    enlarged = ScaledSlide(slide, CLOSE_UP_MPP / slide.header.mpp)
    ink_cells = 0

    def cover_of(part: Box, around: Box) -> Cover:
        nonlocal ink_cells

        def close_up(row: int, column: int) -> Pixels:
            x, y = scaled.grid.to_base(np.array([around.left + column, around.top + row]) + 0.5)
            middle = enlarged.grid.covering((x, y, x, y))
            return enlarged.resample(middle.grown(CLOSE_UP_PX // 2) & enlarged.box)

        cover, ink = _cover(
            overview[around.within(scaled.box)], glass, None if keeps_ink else close_up
        )
        ink_cells += int(ink[part.within(around)].sum())
        return cover

    cover = _in_parts(scaled.box, cover_of)
    return TissueMask(scaled.grid, cover, ink_cells * scaled.grid.cell_px**2), glass


def find_tissue_by_fixed_colors(slide: Slide) -> tuple[TissueMask, Glass]:
    """The finder of models of format 1: all that has colour, with its clefts and small holes."""
    scaled = ScaledSlide(slide, MASK_MPP / slide.header.mpp)

    def cover_of(_: Box, around: Box) -> Cover:
        darkest, brightest = extremes(scaled.overview(around))
        scanned, chroma = (darkest < 255) & (brightest > BLACK), brightest - darkest
        closed = _closed(scanned & (chroma >= STAINED_CHROMA))
        return _with_soft_rim((closed | _holes(closed, at_edges=False)) & scanned, chroma)

    return TissueMask(scaled.grid, _in_parts(scaled.box, cover_of)), Glass()


FINDERS: dict[str, Callable[[Slide], tuple[TissueMask, Glass]]] = {
    "glass": find_tissue,
    "inked": partial(find_tissue, keeps_ink=True),
    "fixed": find_tissue_by_fixed_colors,
}
"""By the name that a model keeps."""


def _in_parts(whole: Box, cover_of: Callable[[Box, Box], Cover]) -> Cover:
    cover = np.zeros(whole.shape, np.uint8)
    for part in whole.split(PART_PX):
        around = part.grown(MARGIN_PX) & whole
        cover[part.within(whole)] = cover_of(part, around)[part.within(around)]
    return cover


def _cover(stored: Pixels, glass: Glass, close_up: CloseUp | None) -> tuple[Cover, Mask]:
    """The tissue, and the ink that is left out of it. With no `close_up`, nothing is ink."""
    pixels = glass.balance(stored)
    if glass != Glass():  # Grey padding would take on the opposite of the cast.
        pixels = np.minimum(pixels, glass.level)
    darkest, brightest = extremes(pixels)
    scanned, chroma = brightest > BLACK, brightest - darkest
    stained = scanned & (chroma >= STAINED_CHROMA)
    ink = np.zeros_like(stained)
    if close_up and stained.any():
        ink = find_ink(pixels, stained, glass.level, close_up)
    stained = stained & ~ink
    walls = _walls(pixels, (darkest > 0.75 * glass.level) & ~stained & ~ink, glass)
    if not (stained.any() or walls.any()):
        return np.zeros(stained.shape, np.uint8), ink
    closed = _closed(stained | walls)
    filled = (closed | _holes(closed, at_edges=True)).astype(np.uint8)
    # Walls that enclose little are fibres, scratches or the edge of the coverslip.
    wide = cv2.morphologyEx(filled, cv2.MORPH_OPEN, LEAST_FAT) > 0
    solid = _closed(stained)
    tissue = (wide | solid | _holes(solid, at_edges=True)) & scanned
    return _with_soft_rim(tissue, chroma), ink & ~tissue


def _walls(pixels: Pixels, pale: Mask, glass: Glass) -> Mask:
    """The walls of fat cells, which are too thin to colour a pixel: long, faint lines."""
    red, green = (
        cv2.morphologyEx(pixels[..., at], cv2.MORPH_BLACKHAT, WALL_WINDOW) for at in (0, 1)
    )
    lines = pale & (green >= max(FAINTEST_WALL_LEVELS, 2.5 * glass.grain))
    if not lines.any():
        return np.asarray(lines)
    count, labels, sizes, _ = cv2.connectedComponentsWithStats(lines.astype(np.uint8))
    red_taken, green_taken = (np.bincount(labels[lines], one[lines], count) for one in (red, green))
    is_pink = red_taken < 0.8 * green_taken
    is_faint = green_taken < COLORLESS_WALL_LEVELS * sizes[:, cv2.CC_STAT_AREA]
    length_um = sizes[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1) * MASK_MPP
    return np.asarray(lines & ((length_um >= SHORTEST_WALL_UM) & (is_pink | is_faint))[labels])


def _closed(mask: Mask) -> Mask:
    """With its clefts. A strip between the tissue and the picture's edge is not one."""
    width = round(WIDEST_CLEFT_UM / MASK_MPP)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
    closed = cv2.morphologyEx(np.pad(mask, width).astype(np.uint8), cv2.MORPH_CLOSE, disc)
    return np.asarray(closed[width:-width, width:-width] > 0)


def _holes(tissue: Mask, at_edges: bool) -> Mask:
    """Small gaps. With `at_edges`, also those that the picture cuts, if tissue bounds them most."""
    gaps = (~tissue).astype(np.uint8)
    count, labels, sizes, _ = cv2.connectedComponentsWithStats(gaps, connectivity=4)
    edge = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    along_edge = np.bincount(edge, minlength=count)
    along_tissue = np.bincount(labels[gaps > cv2.erode(gaps, SQUARE)], minlength=count)
    is_small = sizes[:, cv2.CC_STAT_AREA] * MASK_MPP**2 <= LARGEST_HOLE_UM2
    is_enclosed = along_edge < 0.8 * along_tissue if at_edges else along_edge == 0
    return np.asarray((is_small & is_enclosed)[np.asarray(labels, np.int32)])


def _with_soft_rim(tissue: Mask, chroma: NDArray[np.uint8]) -> Cover:
    """A pixel on the rim is covered by as much as it has of its neighbours' colour."""
    inner = cv2.erode(tissue.astype(np.uint8), SQUARE) > 0
    share = chroma / np.maximum(0.8 * cv2.dilate(chroma, SQUARE), 1, dtype=np.float32)
    return np.asarray(255 * np.maximum(inner, tissue * share.clip(max=1)), np.uint8)
