"""Decoding a plain tiled TIFF or SVS directly, several times as fast as through OpenSlide."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from svgpcr.grid import Box
from svgpcr.slides.slide import Header

COMPRESSIONS = {1, 5, 7, 8}
"""None, LZW, JPEG and deflate. Aperio's JPEG 2000 needs a colour conversion of its own."""


class TiledLevels:
    """The pyramid levels whose tiles are simply laid side by side, by their downsample."""

    def __init__(self, path: Path, header: Header) -> None:
        self._path = path
        with tifffile.TiffFile(path) as tiff:
            # Other vendors' TIFFs overlap their tiles, or hold several scenes.
            is_plain = header.frames == 1 and tiff.flags <= {
                "svs",
                "shaped",
                "ome",
                "bigtiff",
                "uniform",
                "subifd",
            }
            pages = [level.keyframe for level in tiff.series[0].levels] if is_plain else []
            self.pages = {
                downsample: page
                for page in pages
                for downsample in header.downsamples
                if _is_level(page, header.level_box(downsample))
            }
            self._decoders = {downsample: page.decode for downsample, page in self.pages.items()}

    def read(self, box: Box, downsample: int) -> NDArray[Any]:
        page, decode = self.pages[downsample], self._decoders[downsample]
        side, across = page.tilewidth, page.chunked[1]
        pixels = np.zeros((*box.shape, page.samplesperpixel), page.dtype)
        with self._path.open("rb") as file:
            for part in box.tiles(side):
                place = part.reduced(side)
                index = place.top * across + place.left
                if size := page.databytecounts[index]:  # A scanner stores nothing for bare glass.
                    file.seek(page.dataoffsets[index])
                    data = file.read(size)
                    if len(data) < size:
                        raise EOFError("the file ends early")
                    tile = decode(data, index, jpegtables=page.jpegtables)[0][0]
                    pixels[part.within(box)] = tile[part.within(place.scaled(side))]
        return pixels


def _is_level(page: tifffile.TiffPage, level: Box) -> bool:
    is_jpeg = page.compression == tifffile.COMPRESSION.JPEG
    return (
        page.axes == "YXS"
        and page.is_tiled
        and page.tilewidth == page.tilelength
        and page.compression in COMPRESSIONS
        and (is_jpeg or page.photometric == tifffile.PHOTOMETRIC.RGB)
        and 0 <= page.imagewidth - level.width <= 1
        and 0 <= page.imagelength - level.height <= 1
    )
