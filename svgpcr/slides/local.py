"""A slide in a local file, or in a folder of DICOM files."""

import hashlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svgpcr.errors import SlideError
from svgpcr.grid import Box, Stage
from svgpcr.options import SlideOptions
from svgpcr.slides.companions import companions, dicom_in
from svgpcr.slides.names import as_unicode, is_slide
from svgpcr.slides.readers import open_reader
from svgpcr.slides.readers.reader import RefusalError, Scan
from svgpcr.slides.slide import Header, require_color

HASHED_BYTES = 32 * 2**20
SAMPLED_PATCHES, SAMPLED_PX = 8, 64
"""Each way, to find how many of a slide's 16 bits are in use."""


class LocalSlide:
    def __init__(self, path: Path | str, options: SlideOptions = SlideOptions()) -> None:
        self.path = path = Path(path)
        if not is_slide(path):
            raise SlideError(f"{as_unicode(path)} is a folder, and not one slide. Give a slide.")
        if not (path.is_file() or path.is_dir()):
            raise SlideError(f"There is no slide at {as_unicode(path)}. Check the path.")
        with self._reading(), warnings.catch_warnings(action="ignore"):
            self._file = dicom_in(path)[0] if path.is_dir() else path
            self._reader = open_reader(self._file, options.frame or 0)
        self.header = _header(as_unicode(path.absolute().name), self._reader.scan, options)

    @cached_property
    def fingerprint(self) -> str:
        """The content's hash. For a large slide, its start and when the system saw it change."""
        with self._reading():
            files = [self._file, *companions(self._file), *self._reader.scan.other_files]
            digest, left = hashlib.sha256(), HASHED_BYTES
            for path in files:
                with path.open("rb") as file:
                    digest.update(start := file.read(left))
                left -= len(start)
            statuses = [path.stat() for path in files]
        if sum(status.st_size for status in statuses) <= HASHED_BYTES:
            return digest.hexdigest()
        stamps = (f"{one.st_size}-{one.st_mtime_ns}-{one.st_ctime_ns}" for one in statuses)
        return f"{digest.hexdigest()}@{'-'.join(stamps)}"

    def read(self, box: Box, downsample: int) -> NDArray[Any]:
        scan = self._reader.scan
        require_color(scan.bands, scan.dtype, self.header.name)
        _ = self.header.frame  # The reader has its frame; this refuses if none was chosen.
        with self._reading():
            pixels = self._reader.read(box, downsample)
            if pixels.dtype == np.uint16 and (spare := self._spare_bits):
                pixels = np.minimum(pixels, 0xFFFF >> spare) << spare
        return pixels

    @cached_property
    def _spare_bits(self) -> int:
        """How many of 16 bits a camera of 10, 12 or 14 leaves unused, which few files record.

        Glass and pale tissue come near the top of the range, so the bright pixels tell.
        """
        downsample = max(
            d for d in self.header.downsamples if not self.header.level_box(d).is_empty
        )
        level = self.header.level_box(downsample)
        corner, brightest = Box(0, 0, SAMPLED_PX, SAMPLED_PX), []
        for part in level.split(max(SAMPLED_PX, -(-max(level.shape) // SAMPLED_PATCHES))):
            patch = self._reader.read(corner.moved(part.left, part.top) & level, downsample)
            brightest.append(patch[..., :3].max(axis=2).ravel())
        values = np.concatenate(brightest)
        if not len(values := values[(values > 0) & (values < 0xFFFF)]):  # Those two are padding.
            return 0
        # Lossy compression overshoots the top of the range a little.
        return 16 - max(8, int(np.percentile(values, 99) / 1.05).bit_length())

    @contextmanager
    def _reading(self) -> Iterator[None]:
        name = as_unicode(self.path)
        try:
            yield
        except Exception as error:  # Each format's decoder has exceptions of its own.
            reason = as_unicode(" ".join(str(error).split()))
            if isinstance(error, RefusalError):
                message = f"{name} {reason}"
            elif isinstance(error, OSError) and error.strerror:
                message = f"Cannot read {name}: {error.strerror}. Check that file."
            else:
                message = f"{name} is damaged: it cannot be decoded ({reason}). Copy it again."
            raise SlideError(message) from error


def _header(name: str, scan: Scan, options: SlideOptions) -> Header:
    (width, height), (across_um, down_um) = (scan.width_px, scan.height_px), scan.sides_um
    stage = None
    if scan.centre_nm and across_um and down_um:
        stage = Stage((width / 2, height / 2), scan.centre_nm, (1000 * across_um, 1000 * down_um))
    remark = (
        f"{name} holds {scan.other_scenes + 1} scans, and only the largest is read. "
        "Export each of the others as a file of its own."
    )
    header = Header(
        name,
        width,
        height,
        known_mpp=None,
        frames=scan.frames,
        downsamples=scan.downsamples,
        origin_px=scan.origin_px,
        stage=stage,
        remarks=(remark,) if scan.other_scenes else (),
    )
    return header.settled(scan.sides_um, options)
