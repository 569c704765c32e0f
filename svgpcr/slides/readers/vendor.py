"""The scanners' own formats, read by large-image and OpenSlide just as DSA reads them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from defusedxml.ElementTree import fromstring
from numpy.typing import NDArray
from openslide import OpenSlide, OpenSlideError, OpenSlideUnsupportedFormatError
from tifffile import tiffcomment

from svgpcr.grid import Box
from svgpcr.slides.readers.reader import RefusalError, Scan
from svgpcr.slides.readers.tiff import TiffReader


class VendorReader:
    def __init__(self, path: Path, tiff: TiffReader | None = None) -> None:
        """`tiff` is the same file. What it can decode, it decodes several times as fast."""
        # Importing large-image takes time, which other slides need not pay.
        from large_image.exceptions import TileSourceError
        from large_image_source_openslide import OpenslideFileTileSource

        try:
            # Colours are taken as stored: stain normalisation does more than a profile would.
            source = OpenslideFileTileSource(path, noCache=True, style={"icc": False})
        except TileSourceError as error:
            raise RefusalError(_cause(path, error)) from error
        self._source, self._tiff = source, tiff
        self._quick_levels = tiff.quick_levels() if tiff else {}
        # large-image fills in the levels that a file lacks, slowly and by dropping pixels.
        base = source.levels - 1
        stored = {
            2**up for up in range(base + 1) if source.getPreferredLevel(base - up) == base - up
        }
        scale = source.getNativeMagnification()
        properties = source.getInternalMetadata()["openslide"]
        self.scan = Scan(
            source.sizeX,
            source.sizeY,
            sides_um=(1000 * (scale["mm_x"] or 0), 1000 * (scale["mm_y"] or 0)),
            downsamples=tuple(sorted({1, *stored, *self._quick_levels})),
            origin_px=_origin(properties, source.sizeX, source.sizeY),
            centre_nm=_centre(properties),
        )

    def read(self, box: Box, downsample: int) -> NDArray[Any]:
        if downsample in self._quick_levels:
            return self._quick_levels[downsample].read(box)
        pixels, _ = self._source.getRegion(
            region=vars(box.scaled(downsample)).copy(),
            output={"maxWidth": box.width, "maxHeight": box.height},
            format="numpy",
        )
        return np.asarray(pixels)


def require_objectives(path: Path) -> None:
    """OpenSlide 4.0 crashes the whole process on a Leica scan that does not name its objective."""
    for glass in fromstring(tiffcomment(path) or "").iterfind("{*}collection"):
        for image in glass.iterfind("{*}image"):
            is_overview = all(
                view.get(side) == glass.get(side)
                for view in image.iterfind("{*}view")
                for side in ("sizeX", "sizeY")
            )
            is_brightfield = image.findtext(".//{*}illuminationSource") == "brightfield"
            if is_brightfield and not is_overview and not image.findtext(".//{*}objective"):
                raise RefusalError(
                    "does not name the objective that it was scanned with, and OpenSlide cannot "
                    "open it without. Convert it to a pyramidal OME-TIFF, with Bio-Formats."
                )


def _origin(properties: Mapping[str, str], *size_px: int) -> tuple[int, int]:
    """The corner of the scanned area, if large-image has cropped the slide to it."""
    left, top, *size = (
        int(properties.get(f"openslide.bounds-{part}", 0)) for part in ("x", "y", "width", "height")
    )
    return (left, top) if tuple(size) == size_px else (0, 0)


def _centre(properties: Mapping[str, str]) -> tuple[float, float] | None:
    x, y = (properties.get(f"hamamatsu.{axis}OffsetFromSlideCentre") for axis in "XY")
    return (float(x), float(y)) if x and y else None


def _cause(path: Path, refusal: Exception) -> str:
    """large-image hides OpenSlide's reason, so OpenSlide is asked again."""
    try:
        OpenSlide(path).close()
        reason = str(refusal)
    except OpenSlideUnsupportedFormatError:
        reason = "it is not a whole-slide image, or a part of it is missing"
    except OpenSlideError as error:
        reason = str(error)
    return (
        f"cannot be read by OpenSlide ({reason.rstrip('.')}). Check that all of it was "
        "copied. If it opens in its own viewer, convert it to a pyramidal OME-TIFF."
    )
