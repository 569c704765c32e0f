"""Pen ink: wide, even patches in a colour that eosin does not give."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from svgpcr.grid import Box
from svgpcr.slides.glass import SQUARE
from svgpcr.slides.slide import Pixels

Mask = NDArray[np.bool_]
CloseUp = Callable[[int, int], Pixels]
"""Gives the pixel at (row, column) and its surroundings, enlarged so that cells can be seen."""

WINDOW_PX = 5
CORE = np.ones((5, 5), np.uint8)
"""A stroke is even over at least this many windows side by side, which is about 70 µm."""
EVEN_LEVELS, EVEN_FOREIGN_LEVELS, EVEN_CLOSE_LEVELS = 9, 14, 12
"""Deviations of grey: of any ink, of ink in a colour that no tissue has, and in a close-up."""
CLOSE_UPS = 3
FRINGE_PX = 48
"""Ink lies on the coverslip, out of focus, so its edge fades over this distance."""
SPECKLE_LEVELS = 3
"""Tissue strays further than this from its local median. The edge of a stroke does not."""
SAME_HUE = np.cos(np.radians(9))


def find_ink(pixels: Pixels, stained: Mask, glass_level: int, close_up: CloseUp) -> Mask:
    """`pixels` are an overview with no cast.

    Blood is as red as ink, lymphocytes as violet, and hematoxylin without eosin nearly as blue.
    Those colours count only where a close-up shows no cells. Pink ink cannot be told from colloid,
    and is kept.
    """
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    window = WINDOW_PX, WINDOW_PX
    variance = cv2.blur(grey * grey, window) - cv2.blur(grey, window) ** 2
    even = _cores(stained & (variance < EVEN_FOREIGN_LEVELS**2))
    colors = np.zeros((4, *stained.shape), bool)
    colors[:, even] = _ink_colors(pixels[even], glass_level)
    cold, warm, violet, foreign = colors
    cores = _cores(cold) | _cores((warm | violet) & (variance < EVEN_LEVELS**2))
    foreign = _cores(foreign)
    ink = np.zeros_like(stained)
    if not cores.any():
        return ink
    _, labels, sizes, _ = cv2.connectedComponentsWithStats(cores.astype(np.uint8))
    whole = Box(0, 0, *stained.shape[::-1])
    for label, (left, top, width, height, _) in enumerate(sizes[1:].tolist(), 1):
        box = Box(left, top, left + width, top + height).grown(FRINGE_PX) & whole
        near = box.within(whole)
        core = labels[near] == label
        if foreign[near][core].mean() > 0.5 or not _shows_cells(core, box, close_up):
            # The tissue beside a stroke may have much the same hue.
            cold, red, _, _ = _ink_colors(pixels[near], glass_level)
            faded = _is_sleek(grey[near]) & _same_hue(core, pixels[near], glass_level)
            ink[near] |= _with_fringe(core, cold | red | faded)
    return np.asarray(cv2.dilate(ink.astype(np.uint8), SQUARE) > 0)


def _ink_colors(colors: NDArray[np.uint8], glass_level: int) -> tuple[Mask, Mask, Mask, Mask]:
    """Which of (..., RGB) are green or blue; red, brown or black; violet; and of no tissue."""
    red, green, blue = np.log(glass_level / np.moveaxis(colors, -1, 0).clip(min=1))
    cold = (red > 1.1 * green) & (red > 0.25)
    foreign = cold & ((red > 1.4 * green) | (blue > 0.8 * green))
    dull = (blue > 0.9 * green) | (np.minimum(red, blue) > 0.75 * green)
    warm = (dull | (blue - red > 0.6 * green)) & (blue > 0.25)
    violet = (red > 1.15 * blue) & (green > 0.4)
    return cold, warm, violet, foreign


def _cores(mask: Mask) -> Mask:
    return np.asarray(cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, CORE) > 0)


def _shows_cells(core: Mask, box: Box, close_up: CloseUp) -> bool:
    places = np.argwhere(cv2.erode(core.astype(np.uint8), CORE))
    places = places if len(places) else np.argwhere(core)
    spread = places[(2 * np.arange(CLOSE_UPS) + 1) * len(places) // (2 * CLOSE_UPS)]
    views = (close_up(box.top + row, box.left + column) for row, column in spread.tolist())
    deviations = [cv2.cvtColor(view, cv2.COLOR_RGB2GRAY).std() for view in views]
    return bool(np.median(deviations) > EVEN_CLOSE_LEVELS)


def _same_hue(core: Mask, pixels: Pixels, glass_level: int) -> Mask:
    """Where ink covers only part of a pixel, it takes less light but in the same proportions."""
    taken = np.maximum(glass_level - pixels.astype(np.float32), 0)
    hues = taken / np.maximum(np.linalg.norm(taken, axis=2, keepdims=True), 1)
    hue = hues[core].mean(axis=0)
    return np.asarray(hues @ (hue / np.linalg.norm(hue)) > SAME_HUE)


def _is_sleek(grey: NDArray[np.float32]) -> Mask:
    speckle = cv2.blur(cv2.absdiff(grey, cv2.medianBlur(grey, 3)), (WINDOW_PX, WINDOW_PX))
    return np.asarray(speckle < SPECKLE_LEVELS)


def _with_fringe(core: Mask, alike: Mask) -> Mask:
    # The core stops half a window short of the stroke's edge.
    grown = cv2.dilate(core.astype(np.uint8), SQUARE, iterations=WINDOW_PX // 2)
    for _ in range(FRINGE_PX - WINDOW_PX // 2):
        grown = np.where(alike, cv2.dilate(grown, SQUARE), grown)
    return np.asarray(grown > 0)
