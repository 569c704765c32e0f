"""A JPEG-tiled pyramid of any size at 0.25 µm/px: real tissue repeated, with glass around it."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile

from benchmarks.common import DATA
from svgpcr.grid import Box

MPP = 0.25
TILE_PX = 256
DOWNSAMPLES = (1, 4, 16, 64)
"""An Aperio scanner's. None is at the model's scale, so every base pixel has to be decoded."""
GLASS = 242
PATTERN_PX = (2560, 3584)


@dataclass(frozen=True)
class BigSlide:
    path: Path
    whole: Box
    tissue: Box

    @property
    def tissue_mpx(self) -> float:
        return self.tissue.width * self.tissue.height / 1e6


def write_big_slide(path: Path, gigapixels: float) -> BigSlide:
    """Tissue covers about 60% of it."""
    height = round((gigapixels * 1e9 * 0.75) ** 0.5 / TILE_PX + 0.5) * TILE_PX
    whole = Box(0, 0, height * 4 // 3, height)
    tissue = whole.grown(-round(height * 0.125 / 64) * 64)
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for downsample in DOWNSAMPLES:
            level = Box(0, 0, whole.width // downsample, whole.height // downsample)
            tiff.write(
                _tiles(level, tissue.reduced(downsample), downsample),
                shape=(*level.shape, 3),
                dtype=np.uint8,
                tile=(TILE_PX, TILE_PX),
                compression="jpeg",
                photometric="ycbcr",
                resolution=(1e4 / MPP / downsample,) * 2,
                resolutionunit="CENTIMETER",
                subfiletype=int(downsample > 1),
                metadata=None,
            )
    return BigSlide(path, whole, tissue)


def _tiles(level: Box, tissue: Box, downsample: int) -> Iterator[bytes]:
    height, width = _pattern(downsample).shape[:2]
    for part in level.tiles(TILE_PX):
        tile = part.reduced(TILE_PX).scaled(TILE_PX)
        covered = (tile & tissue).moved(-tile.left, -tile.top)
        place = (0, 0) if covered.is_empty else (tile.top % height, tile.left % width)
        yield _encoded(downsample, *place, Box(0, 0, 0, 0) if covered.is_empty else covered)


@functools.cache
def _encoded(downsample: int, top: int, left: int, covered: Box) -> bytes:
    pattern = _pattern(downsample)
    rows = (top + np.arange(covered.top, covered.bottom)) % pattern.shape[0]
    columns = (left + np.arange(covered.left, covered.right)) % pattern.shape[1]
    tile = np.full((TILE_PX, TILE_PX, 3), GLASS, np.uint8)
    tile[covered.top : covered.bottom, covered.left : covered.right] = pattern[rows][:, columns]
    return imagecodecs.jpeg8_encode(tile, level=80, subsampling="420")


@functools.cache
def _pattern(downsample: int) -> np.ndarray:
    """The two BCSS regions, scaled from 0.30 µm/px, one above the other."""
    parts = []
    for name in "A0D2", "A1G6":
        pixels = tifffile.imread(DATA / "bcss" / "slides" / f"{name}.tiff")
        pixels = cv2.resize(pixels, None, fx=0.3 / MPP, fy=0.3 / MPP, interpolation=cv2.INTER_CUBIC)
        parts.append(pixels[: PATTERN_PX[0], : PATTERN_PX[1]])
    share = 1 / downsample
    return cv2.resize(np.vstack(parts), None, fx=share, fy=share, interpolation=cv2.INTER_AREA)
