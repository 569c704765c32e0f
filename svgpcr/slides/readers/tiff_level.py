"""One level of a TIFF's pyramid, decoded tile by tile or strip by strip."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFrame, TiffPage

from svgpcr.grid import Box

JPEG_START = b"\xff\xd8"
ADOBE_RGB = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
"""The JPEG marker that says "RGB, not YCbCr". A TIFF says so in a tag instead."""
KEPT_STRIP_BYTES = 128 * 2**20

Page = TiffPage | TiffFrame


class Level:
    def __init__(self, pages: Sequence[Page], shrink: int = 1) -> None:
        """`pages` are one page, or one for each colour. JPEG can be decoded at a `shrink` of 2."""
        self.pages, self._shrink = pages, shrink
        page = pages[0].keyframe
        assert page is not None
        self.page, self._dtype = page, np.dtype(page.dtype)
        self.finer: tuple[Level, int] | None = None
        """The level from which missing tiles are drawn, and how many times as wide it is."""
        self._width = (page.tilewidth or page.imagewidth) // shrink
        self._height = (page.tilelength or page.rowsperstrip) // shrink
        self._whole = Box(0, 0, page.imagewidth, page.imagelength).reduced(shrink)
        self._across, self._down = self._places(self._whole).right, self._places(self._whole).bottom
        self._planes = [(one, plane) for one in pages for plane in range(page.shaped[0])]
        self._bands = len(pages) * page.samplesperpixel
        self._decode = _decoder(page, shrink)
        # A strip is as wide as the slide, so every box of a row needs it.
        strip_bytes = self._width * self._height * self._bands * self._dtype.itemsize
        self._strip = lru_cache(max(2, KEPT_STRIP_BYTES // strip_bytes))(self._tile)
        self._strip_lock = threading.Lock()

    def read(self, box: Box) -> NDArray[Any]:
        if self._mapped:
            return _joined([plane[box.within(self._whole)] for plane in self._mapped]).astype(
                self._dtype
            )
        pixels = np.zeros((*box.shape, self._bands), self._dtype)  # Glass may be left out.
        for index, place in self._tiles_under(box):
            part = place & box
            if not self._is_stored.flat[index]:
                self._redraw(part, pixels[part.within(box)])
            elif self.page.is_tiled:
                pixels[part.within(box)] = self._tile(index)[part.within(place)]
            else:
                with self._strip_lock:
                    pixels[part.within(box)] = self._strip(index)[part.within(place)]
        return pixels

    def _places(self, box: Box) -> Box:
        """The columns and rows of the tiles under `box`."""
        right, bottom = -(-box.right // self._width), -(-box.bottom // self._height)
        return Box(box.left // self._width, box.top // self._height, right, bottom)

    def _tiles_under(self, box: Box) -> Iterator[tuple[int, Box]]:
        places, tile = self._places(box), Box(0, 0, self._width, self._height)
        for row in range(places.top, places.bottom):
            for column in range(places.left, places.right):
                yield (
                    row * self._across + column,
                    tile.moved(column * tile.width, row * tile.height),
                )

    def _tile(self, index: int) -> NDArray[Any]:
        planes = []
        for page, plane in self._planes:
            at, file = plane * self._across * self._down + index, page.parent.filehandle
            with file.lock:
                file.seek(page.dataoffsets[at])
                data = file.read(page.databytecounts[at])
            if len(data) < page.databytecounts[at]:
                raise EOFError("the file ends early")
            planes.append(self._decode(data, at))
        return _joined(planes)

    @cached_property
    def _is_stored(self) -> NDArray[np.bool_]:
        """(row, column) of tiles."""
        sizes = np.array(self.pages[0].databytecounts[: self._down * self._across])
        return sizes.reshape(self._down, self._across) > 0

    @cached_property
    def _mapped(self) -> list[NDArray[Any]]:
        """The planes of uncompressed strips, of which one may hold the whole slide."""
        page = self.page
        if page.is_tiled or not page.is_final:
            return []
        dtype = self._dtype.newbyteorder(page.parent.byteorder)
        return [
            np.memmap(one.parent.filehandle.path, dtype, "r", one.dataoffsets[0], page.shaped)[
                at, 0
            ]
            for one, at in self._planes
        ]

    def _has_pixels(self, box: Box) -> bool:
        """Whether this level, or a finer one, stores anything under `box`."""
        places = self._places(box)
        if self._is_stored[places.top : places.bottom, places.left : places.right].any():
            return True
        return self.finer is not None and self.finer[0]._has_pixels(box.scaled(self.finer[1]))

    def _redraw(self, box: Box, pixels: NDArray[Any]) -> None:
        """Fills `pixels` from the finer level. Some scanners leave tiles of coarse levels empty."""
        if self.finer is not None:
            finer, factor = self.finer
            under = box.scaled(factor) & finer._whole
            if not under.is_empty and finer._has_pixels(under):
                size = box.width, box.height
                reduced = cv2.resize(finer.read(under), size, interpolation=cv2.INTER_AREA)
                pixels[:] = np.atleast_3d(reduced)


def is_plain_jpeg(page: TiffPage) -> bool:
    is_whole = page.jpegheader is None  # An NDPI's tiles are pieces of one stream.
    is_rgb_or_plane = page.shaped[4] in (1, 3) and page.dtype == np.uint8
    return page.compression == COMPRESSION.JPEG and is_whole and is_rgb_or_plane


def _joined(planes: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2)


def _decoder(page: TiffPage, shrink: int) -> Callable[[bytes, int], NDArray[Any]]:
    if not is_plain_jpeg(page):
        decode = partial(page.decode, jpegtables=page.jpegtables, jpegheader=page.jpegheader)
        return lambda data, index: np.asarray(decode(data, index)[0])[0]
    # A tile leaves out of its stream the colour space, and tables that all share.
    colors = ADOBE_RGB if page.photometric == PHOTOMETRIC.RGB else b""
    head = JPEG_START + colors + (page.jpegtables or b"")[2:-2]
    size = {"min_width": page.tilewidth // shrink} if shrink > 1 else {}
    space = "RGB" if page.shaped[4] == 3 else "GRAY"
    # Most decoders only warn of a corrupt stream, and return grey. This one raises.
    strictly = partial(simplejpeg.decode_jpeg, colorspace=space, strict=True, **size)
    return lambda data, _: np.asarray(strictly(head + data[2:]))
