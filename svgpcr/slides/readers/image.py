"""A PNG, a JPEG or another plain image, which is held whole in memory."""

import threading
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from svgpcr.grid import Box
from svgpcr.slides.readers.reader import RefusalError, Scan

LONGEST_SIDE_PX = 13_000
TOO_LARGE = (
    f"is a plain image with a side above the limit of {LONGEST_SIDE_PX:,} pixels. Convert it to a "
    "tiled TIFF, as with `vips tiffsave IN OUT.tiff --tile --pyramid --compression jpeg --Q 90`."
)
PNG_DEPTH_AT = 24
"""The byte of a PNG that gives its bits a sample."""


class ImageReader:
    def __init__(self, path: Path) -> None:
        try:
            with Image.open(path) as image, path.open("rb") as file:
                size, mode = image.size, image.mode
                is_deep = image.format == "PNG" and file.read(32)[PNG_DEPTH_AT] == 16
        except Image.DecompressionBombError as error:
            raise RefusalError(TOO_LARGE) from error
        except UnidentifiedImageError as error:
            raise RefusalError(
                "is in no format that svgpcr reads, or is damaged from its first bytes. "
                "If it opens in its own viewer, convert it to a pyramidal OME-TIFF."
            ) from error
        if max(size) > LONGEST_SIDE_PX:
            raise RefusalError(TOO_LARGE)
        bands = 1 if Image.getmodebase(mode) == "L" and mode != "PA" else 3
        self.scan = Scan(*size, bands=bands, dtype=np.dtype(np.uint16 if is_deep else np.uint8))
        self._path, self._lock = path, threading.Lock()
        self._pixels: NDArray[Any] | None = None

    def read(self, box: Box, downsample: int) -> NDArray[Any]:
        with self._lock:
            if self._pixels is None:
                self._pixels = self._decoded()
        return self._pixels[box.top : box.bottom, box.left : box.right].copy()

    def _decoded(self) -> NDArray[Any]:
        if self.scan.dtype == np.uint16:  # Pillow would keep only the upper 8 bits.
            return np.asarray(imagecodecs.png_decode(self._path.read_bytes()))
        with Image.open(self._path) as image:
            if (image.format, image.mode) == ("JPEG", "RGB"):  # Pillow passes over corruption.
                return np.asarray(simplejpeg.decode_jpeg(self._path.read_bytes(), strict=True))
            mode = "RGBA" if image.has_transparency_data else "RGB"
            return np.asarray(image if image.mode == mode else image.convert(mode))
