"""A slide's pixels at a chosen scale."""

import math
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

import cv2
import numpy as np

from svgpcr.grid import Bounds, Box, Grid
from svgpcr.hardware import usable_cores
from svgpcr.slides.slide import Normaliser, Pixels, Slide, as_rgb

TILE_PX = 512
MOST_READERS = 6
"""More would only queue for Python's lock, and keep it from the thread that feeds the GPU."""
SNAP = 0.03
"""A scale this close to a power of two is taken as that power, which needs no interpolation."""


@cache
def readers() -> ThreadPoolExecutor:
    """The threads that decode pixels. Decoders and sockets both let other threads run."""
    return ThreadPoolExecutor(min(usable_cores(), MOST_READERS), "svgpcr-read")


class ScaledSlide:
    """A slide resampled to pixels of about `scale` base pixels.

    Pixels are made in tiles anchored to the slide, so their values do not depend on the box that
    is asked for, and a halo is not decoded twice. Beyond its edges the slide is mirrored.
    """

    def __init__(
        self, slide: Slide, scale: float, normalise: Normaliser = np.asarray, blank: int = 255
    ) -> None:
        """What is transparent gets the grey level `blank`."""
        header = slide.header
        power = 2.0 ** round(math.log2(scale))
        scale = power if abs(scale / power - 1) <= SNAP else scale
        self.grid = Grid(scale)
        self.box = self.grid.covering(header.bounds)
        self._slide = slide
        self._normalise, self._blank = normalise, blank
        finest_side = min(header.width_px, header.height_px)
        self._downsample = max(
            d for d in header.downsamples if d <= max(1, min(scale, finest_side))
        )
        self._tiles: dict[Box, Future[Pixels]] = {}

    def read(self, box: Box) -> Pixels:
        """The pixels of a box that touches the slide."""
        inside = box & self.box
        self.read_ahead([inside])
        pixels = np.empty((*inside.shape, 3), np.uint8)
        for tile in self._tiles_under(inside):
            part = tile & inside
            pixels[part.within(inside)] = self._tiles[tile].result()[part.within(tile)]
        if inside == box:
            return pixels
        above, before = inside.top - box.top, inside.left - box.left
        below, after = box.bottom - inside.bottom, box.right - inside.right
        mirrored = cv2.copyMakeBorder(pixels, above, below, before, after, cv2.BORDER_REFLECT)
        return np.asarray(mirrored, np.uint8)

    def read_ahead(self, boxes: Iterable[Box]) -> None:
        """Starts decoding what `boxes` will need."""
        for tile in (tile for box in boxes for tile in self._tiles_under(box)):
            if tile not in self._tiles:
                self._tiles[tile] = readers().submit(self.resample, tile)

    def keep_only(self, boxes: Iterable[Box]) -> None:
        """Forgets the tiles that `boxes` do not need."""
        needed = {tile for box in boxes for tile in self._tiles_under(box)}
        for tile in self._tiles.keys() - needed:
            self._tiles.pop(tile).cancel()

    def resample(self, box: Box) -> Pixels:
        """A box inside the slide, straight from the nearest pyramid level."""
        level = self._slide.header.level_box(self._downsample)
        left, top, right, bottom = (round(v / self._downsample) for v in self.grid.bounds(box))
        left, top = min(left, level.right - 1), min(top, level.bottom - 1)
        wanted = Box(left, top, max(right, left + 1), max(bottom, top + 1))
        stored = wanted & level
        raw = self._slide.read(stored, self._downsample)
        pixels = as_rgb(raw, self._slide.header.name, self._blank)
        # The last pixel of a row or column can reach past the slide's edge.
        missing = (0, wanted.height - stored.height), (0, wanted.width - stored.width), (0, 0)
        whole = pixels if stored == wanted else np.pad(pixels, missing, mode="edge")
        method = cv2.INTER_AREA if wanted.width >= box.width else cv2.INTER_LINEAR
        if wanted.shape != box.shape:
            whole = np.asarray(cv2.resize(whole, box.shape[::-1], interpolation=method), np.uint8)
        return self._normalise(whole)

    def overview(self, box: Box) -> Pixels:
        """A box inside the slide, read in parts that stay small however far it is reduced."""
        side = max(1, min(TILE_PX, round(4 * TILE_PX * self._downsample / self.grid.cell_px)))
        parts = list(box.tiles(side))
        pixels = np.empty((*box.shape, 3), np.uint8)
        for part, resampled in zip(parts, readers().map(self.resample, parts), strict=True):
            pixels[part.within(box)] = resampled
        return pixels

    def _tiles_under(self, box: Box) -> list[Box]:
        inside = box & self.box
        if inside.is_empty:
            return []
        return list((inside.reduced(TILE_PX).scaled(TILE_PX) & self.box).tiles(TILE_PX))


def thumbnail(slide: Slide, bounds: Bounds, longest_px: int) -> tuple[Pixels, Grid]:
    """A picture of `bounds`, about `longest_px` long at most, and the grid of its pixels."""
    left, top, right, bottom = bounds
    scaled = ScaledSlide(slide, max(1, max(right - left, bottom - top) / longest_px))
    box = scaled.grid.covering(bounds) & scaled.box
    return scaled.overview(box), scaled.grid.starting_at(box)
