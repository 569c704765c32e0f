"""The colour of a slide's bare glass, and the correction of the cast that it shows."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from svgpcr.grid import Box
from svgpcr.slides.slide import Pixels

SQUARE = np.ones((3, 3), np.uint8)
BLACK = 48
"""A pixel with no channel above this is a scanner's padding, or black ink."""
FLAT_LEVELS = 8
"""Neighbouring pixels of glass differ by no more than this."""
SHADE_LEVELS = 15
"""Nor does one part of the glass differ from another by more than this."""
LEAST_SHARE = 0.02
LEAST_PIXELS = 25
DIMMEST = 100
LEAST_GREEN, LEAST_CHANNEL = 0.8, 0.65
"""As shares of the brightest channel. A flat area with a stronger colour is stained."""
SLIGHT_CAST = 1.015
SAMPLED_PIXELS = 200_000
PART_PX = 1024


@dataclass(frozen=True)
class Glass:
    """The default is for a picture that shows none."""

    color: tuple[float, float, float] = (245.0, 245.0, 245.0)
    grain: float = 0.0
    """The range of grey levels among nine neighbouring pixels, where the glass is clean."""

    @property
    def level(self) -> int:
        """Its grey level, once the cast is gone."""
        return round(max(self.color))

    def balance(self, pixels: Pixels) -> Pixels:
        """`pixels` as they would be on grey glass.

        Brightness is left alone, since a region that shows no glass must look as in its slide.
        """
        gains = max(self.color) / np.array(self.color)
        if gains.max() < SLIGHT_CAST or not pixels.size:
            return pixels
        table = (np.arange(256)[:, None, None] * gains).round().clip(max=255).astype(np.uint8)
        return np.asarray(cv2.LUT(pixels, table), np.uint8)


def measure_glass(overview: Pixels) -> Glass:
    """Glass is flat and nearly grey, and nothing on the slide is much brighter."""
    whole = Box(0, 0, overview.shape[1], overview.shape[0])
    step = 1 + int((whole.width * whole.height / SAMPLED_PIXELS) ** 0.5)
    samples = [_sample(overview[part.within(whole)], step) for part in whole.split(PART_PX)]
    colors, ranges = map(np.concatenate, zip(*samples, strict=True))
    brightest, grey = colors.max(axis=1), colors.mean(axis=1)
    is_glass = (
        (ranges <= FLAT_LEVELS)
        & (brightest >= DIMMEST)
        & (colors[:, 1] >= LEAST_GREEN * brightest)
        & (colors.min(axis=1) >= LEAST_CHANNEL * brightest)
    )
    if is_glass.any():
        is_glass &= grey >= np.percentile(grey, 99) - SHADE_LEVELS
    if is_glass.sum() < max(LEAST_PIXELS, LEAST_SHARE * len(colors)):
        return Glass()
    red, green, blue = np.median(colors[is_glass], axis=0).tolist()
    return Glass((red, green, blue), float(np.percentile(ranges[is_glass], 20)))


def extremes(pixels: Pixels) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """(row, column): each pixel's darkest channel, and its brightest."""
    red, green, blue = cv2.split(pixels)
    return np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)


def _sample(pixels: Pixels, step: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The colours (pixel, RGB) and local ranges (pixel,) of pixels clear of all padding."""
    darkest, brightest = extremes(pixels)
    scanned = (cv2.dilate(darkest, SQUARE) < 255) & (cv2.erode(brightest, SQUARE) > BLACK)
    ranges = np.asarray(cv2.morphologyEx(darkest, cv2.MORPH_GRADIENT, SQUARE), np.uint8)
    kept = scanned[::step, ::step]
    return pixels[::step, ::step][kept], ranges[::step, ::step][kept]
