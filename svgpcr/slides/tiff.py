"""Decoding a plain tiled TIFF or SVS directly, several times as fast as through OpenSlide."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from svgpcr.grid import Box
from svgpcr.slides.slide import Header

PLAIN_KINDS = {"svs", "shaped", "ome", "bigtiff", "uniform", "subifd"}
"""Other vendors' TIFFs overlap their tiles, or hold several scenes."""
LOSSLESS = {COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.ADOBE_DEFLATE}
JPEG_MODES = {1: cv2.IMREAD_COLOR_RGB, 2: cv2.IMREAD_COLOR_RGB | cv2.IMREAD_REDUCED_GRAYSCALE_2}
"""OpenCV's flags for each reduction; its name for "half size" speaks of grey, but is only that."""
JPEG_START = b"\xff\xd8"
ADOBE_RGB = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
"""The JPEG marker that says "RGB, not YCbCr". A TIFF says so in a tag instead."""


@dataclass(frozen=True)
class TiledLevel:
    page: TiffPage
    tile_px: int
    decode: Callable[[bytes, int], NDArray[Any]]

    def read(self, box: Box) -> NDArray[Any]:
        """In few large steps, since each one hands Python's lock to another reading thread."""
        page, places = self.page, box.reduced(self.tile_px)
        across = page.chunked[1]
        rows, columns = range(places.top, places.bottom), range(places.left, places.right)
        indices = [row * across + column for row in rows for column in columns]
        sizes = [page.databytecounts[index] for index in indices]
        offsets = [page.dataoffsets[index] for index in indices]
        shape = self.tile_px, self.tile_px, page.samplesperpixel
        tiles = [np.broadcast_to(np.zeros((), page.dtype), shape)] * len(
            indices
        )  # Glass may be left out.
        segments: Any = page.parent.filehandle.read_segments(offsets, sizes)
        for data, at in segments:
            if len(data or b"") < sizes[at]:
                raise EOFError("the file ends early")
            if data:
                tiles[at] = self.decode(data, indices[at])
        whole = places.scaled(self.tile_px)
        laid_out = np.reshape(tiles, (*places.shape, *shape)).swapaxes(1, 2)
        return laid_out.reshape(*whole.shape, -1)[box.within(whole)]


def is_unusual(tiff: TiffFile) -> bool:
    """Whether a TIFF holds anything other than one picture with its colours interleaved."""
    return tiff.flags <= PLAIN_KINDS | {"imagej"} and tiff.series[0].axes != "YXS"


def tiled_levels(tiff: TiffFile, header: Header) -> dict[int, TiledLevel]:
    """The levels that can be decoded directly, by their downsample.

    JPEG decodes straight to half its size, and faster, so it also gives each level above it.
    """
    tiff.filehandle.set_lock(True)
    is_plain = header.frames == 1 and tiff.flags <= PLAIN_KINDS
    pages = [level.keyframe for level in tiff.series[0].levels] if is_plain else []
    levels = {}
    for page, downsample in itertools.product(pages, header.downsamples):
        if not _is_level(page, header.level_box(downsample)):
            continue
        if page.compression == COMPRESSION.JPEG and page.dtype == np.uint8 and page.shape[2] == 3:
            for shrink, mode in JPEG_MODES.items():
                decode = partial(_jpeg, _jpeg_head(page), mode)
                levels[downsample * shrink] = TiledLevel(page, page.tilewidth // shrink, decode)
        elif page.compression in LOSSLESS and page.photometric == PHOTOMETRIC.RGB:
            levels[downsample] = TiledLevel(page, page.tilewidth, partial(_lossless, page.decode))
    return levels


def _is_level(page: TiffPage, level: Box) -> bool:
    return (
        page.axes == "YXS"
        and page.is_tiled
        and page.tilewidth == page.tilelength
        and 0 <= page.imagewidth - level.width <= 1
        and 0 <= page.imagelength - level.height <= 1
    )


def _jpeg_head(page: TiffPage) -> bytes:
    """What a tile leaves out of its JPEG stream: the colour space, and tables that all share."""
    colors = ADOBE_RGB if page.photometric == PHOTOMETRIC.RGB else b""
    return JPEG_START + colors + (page.jpegtables or b"")[2:-2]


def _jpeg(head: bytes, mode: int, data: bytes, index: int) -> NDArray[Any]:
    tile = cv2.imdecode(np.frombuffer(head + data[2:], np.uint8), mode)
    if tile is None:
        raise ValueError(f"tile {index} is no JPEG")
    return tile


def _lossless(decode: Callable[..., Any], data: bytes, index: int) -> NDArray[Any]:
    return np.asarray(decode(data, index, _fullsize=True)[0][0])
