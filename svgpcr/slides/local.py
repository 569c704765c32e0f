"""A slide in a local file, opened by large-image."""

import hashlib
import threading
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import large_image
import numpy as np
from numpy.typing import NDArray
from tifffile import TiffFile

from svgpcr.errors import SlideError
from svgpcr.grid import Box
from svgpcr.options import SlideOptions
from svgpcr.slides.slide import Header
from svgpcr.slides.tiff import is_unusual, tiled_levels

TIFF_SUFFIXES = frozenset({".svs", ".tif", ".tiff"})
SLIDE_SUFFIXES = TIFF_SUFFIXES | {
    *(".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu", ".czi", ".dcm", ".svslide", ".qptiff"),
    *(".png", ".jpg", ".jpeg"),
}
TIFF_READER = "large_image_source_tifffile"
HASHED_BYTES = 32 * 2**20
LARGEST_PLAIN_IMAGE_PX = 13_000
"""The side of a PNG or JPEG, which has to be held whole in memory."""


class LocalSlide:
    def __init__(self, path: Path | str, options: SlideOptions = SlideOptions()) -> None:
        self.path = path = Path(path)
        if not path.is_file():
            raise SlideError(f"There is no slide at {path}. Check the path.")
        with self._reading(), warnings.catch_warnings(action="ignore"):
            tiff = self._open_tiff()
            # OpenSlide would show a stack as its first frame, and grey as if it were colour.
            reader = import_module(TIFF_READER) if tiff and is_unusual(tiff) else large_image
            # Colours are taken as stored: stain normalisation does more than a profile would.
            self._source = reader.open(
                path, noCache=True, style={"icc": False}, maxSize=LARGEST_PLAIN_IMAGE_PX
            )
            self._source._dtype = np.dtype(np.uint8)  # Or getMetadata decodes pixels to find it.
            header = Header.from_large_image(path.name, self._source.getMetadata(), options)
            # large-image fills in the levels that a file lacks, slowly and by dropping pixels.
            stored = reversed(self._source._nonemptyLevelsList())
            levels = [2**up for up, level in enumerate(stored) if level is not None or not up]
            header = replace(header, downsamples=tuple(levels))
            self._tiled = tiled_levels(tiff, header) if tiff else {}
        # Pillow decodes a file at its first use, and fails if two threads are first.
        self._turn = threading.Lock() if self._source.name == "pil" else nullcontext()
        self.header = replace(header, downsamples=tuple(sorted({*levels, *self._tiled})))

    @cached_property
    def fingerprint(self) -> str:
        """The content's hash. For a large file, its start and when the system saw it change."""
        with self._reading(), self.path.open("rb") as file:
            status = self.path.stat()
            start = hashlib.sha256(file.read(HASHED_BYTES)).hexdigest()
        if status.st_size <= HASHED_BYTES:
            return start
        return f"{start}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"

    def read(self, box: Box, downsample: int) -> NDArray[Any]:
        frame = self.header.frame
        with self._reading():
            if downsample in self._tiled:
                return self._tiled[downsample].read(box)
            with self._turn:
                pixels, _ = self._source.getRegion(
                    region=vars(box.scaled(downsample)).copy(),
                    output={"maxWidth": box.width, "maxHeight": box.height},
                    frame=frame,
                    format="numpy",
                )
        return np.asarray(pixels)

    def _open_tiff(self) -> TiffFile | None:
        """The file, open for as long as this slide lives."""
        if self.path.suffix.lower() not in TIFF_SUFFIXES:
            return None
        tiff = TiffFile(self.path)
        weakref.finalize(self, tiff.close)
        return tiff

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Each format's decoder has exceptions of its own.
            reason = " ".join(str(error).split())
            raise SlideError(
                f"{self.path} is damaged or not a slide ({reason}). Copy it again."
            ) from error
