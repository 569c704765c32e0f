"""Decoding a plain tiled TIFF or SVS directly, several times as fast as through OpenSlide."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage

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
    path: Path
    page: TiffPage
    tile_px: int
    decode: Callable[[bytes, int], NDArray[Any]]

    def read(self, box: Box) -> NDArray[Any]:
        page, places = self.page, box.reduced(self.tile_px)
        blank = np.zeros((self.tile_px, self.tile_px, page.samplesperpixel), page.dtype)
        tiles = []
        with self.path.open("rb", buffering=0) as file:
            for row, column in np.ndindex(places.shape):
                index = (places.top + row) * page.chunked[1] + places.left + column
                file.seek(page.dataoffsets[index])
                data = file.read(page.databytecounts[index])
                if len(data) < page.databytecounts[index]:
                    raise EOFError("the file ends early")
                tiles.append(self.decode(data, index) if data else blank)  # Glass may be left out.
        whole = places.scaled(self.tile_px)
        laid_out = np.reshape(tiles, (*places.shape, *blank.shape)).swapaxes(1, 2)
        return laid_out.reshape(*whole.shape, -1)[box.within(whole)]


def is_unusual(path: Path) -> bool:
    """Whether a TIFF holds anything other than one picture with its colours interleaved."""
    with tifffile.TiffFile(path) as tiff:
        return tiff.flags <= PLAIN_KINDS | {"imagej"} and tiff.series[0].axes != "YXS"


def tiled_levels(path: Path, header: Header) -> dict[int, TiledLevel]:
    """The levels that can be decoded directly, by their downsample.

    JPEG decodes straight to half its size, and faster, so it also gives each level above it.
    """
    levels = {}
    with tifffile.TiffFile(path) as tiff:
        is_plain = header.frames == 1 and tiff.flags <= PLAIN_KINDS
        pages = [level.keyframe for level in tiff.series[0].levels] if is_plain else []
        for page, downsample in ((page, each) for page in pages for each in header.downsamples):
            if not _is_level(page, header.level_box(downsample)):
                continue
            if (
                page.compression == COMPRESSION.JPEG
                and page.dtype == np.uint8
                and page.shape[2] == 3
            ):
                for shrink, mode in JPEG_MODES.items():
                    decode = partial(_jpeg, _jpeg_head(page), mode)
                    levels[downsample * shrink] = TiledLevel(
                        path, page, page.tilewidth // shrink, decode
                    )
            elif page.compression in LOSSLESS and page.photometric == PHOTOMETRIC.RGB:
                levels[downsample] = TiledLevel(
                    path, page, page.tilewidth, partial(_lossless, page.decode)
                )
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
