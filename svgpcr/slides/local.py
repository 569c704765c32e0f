"""A slide in a local file, read through large-image."""

import hashlib
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import large_image
from numpy.typing import NDArray

from svgpcr.errors import SlideError
from svgpcr.grid import Box
from svgpcr.slides.slide import Header

SLIDE_SUFFIXES = frozenset(
    {".svs", ".tif", ".tiff", ".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu", ".czi", ".dcm"}
    | {".svslide", ".qptiff", ".png", ".jpg", ".jpeg"}
)
HASHED_BYTES = 32 * 2**20


class LocalSlide:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise SlideError(f"There is no slide at {path}. Check the path.")
        self.path = path
        try:
            self._source = large_image.open(path, noCache=True)
            header = Header.from_large_image(path.name, self._source.getMetadata())
        except Exception as error:  # Each format's decoder has exceptions of its own.
            raise self._unreadable(error) from error
        top = self._source.levels - 1
        stored = {self._source.getPreferredLevel(level) for level in range(top + 1)}
        self.header = replace(header, downsamples=tuple(sorted(2 ** (top - z) for z in stored)))

    @cached_property
    def fingerprint(self) -> str:
        """The content's hash. For a large file, its start and when the system saw it change."""
        status = self.path.stat()
        with self.path.open("rb") as file:
            start = hashlib.sha256(file.read(HASHED_BYTES)).hexdigest()
        if status.st_size <= HASHED_BYTES:
            return start
        return f"{start}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"

    def read(self, box: Box, downsample: int, frame: int) -> NDArray[Any]:
        base = box.scaled(downsample)
        try:
            pixels, _ = self._source.getRegion(
                region={
                    "left": base.left,
                    "top": base.top,
                    "right": base.right,
                    "bottom": base.bottom,
                },
                output={"maxWidth": box.width, "maxHeight": box.height},
                frame=frame,
                format="numpy",
            )
        except Exception as error:
            raise self._unreadable(error) from error
        return pixels

    def _unreadable(self, error: Exception) -> SlideError:
        reason = " ".join(str(error).split())
        return SlideError(f"{self.path} is damaged or not a slide ({reason}). Copy it again.")
