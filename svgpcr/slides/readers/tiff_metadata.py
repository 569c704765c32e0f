"""What a TIFF's tags and description say: its pixel size, and whether its channels are colours."""

import re
from collections.abc import Iterator
from contextlib import suppress
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml.ElementTree import fromstring
from tifffile import RESUNIT, TiffFile, TiffPage

from svgpcr.slides.slide import is_believable

UM_PER_UNIT = {
    **dict.fromkeys(("µm", "μm", "um", "\\u00b5m", "micron", "microns", "micrometer"), 1.0),
    **{"nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "inch": 25_400.0, "in": 25_400.0},
}
UM_PER_RESUNIT = {
    RESUNIT.INCH: 25_400.0,
    RESUNIT.CENTIMETER: 1e4,
    RESUNIT.MILLIMETER: 1e3,
    RESUNIT.MICROMETER: 1.0,
}
COLOR_NAMES = ("r", "g", "b"), ("red", "green", "blue")
NDPI_CENTRE_TAGS = 65422, 65423


def ome_pixels(tiff: TiffFile, page: TiffPage) -> Element | None:
    """The OME description of the image whose first page is `page`."""
    with suppress(ParseError, ValueError):
        for pixels in fromstring(tiff.ome_metadata or "").iterfind(".//{*}Pixels"):
            if (pixels.get("SizeX"), pixels.get("SizeY")) == (
                str(page.imagewidth),
                str(page.imagelength),
            ):
                found: Element = pixels
                return found
    return None


def color_channels(ome: Element | None) -> list[int]:
    """Which channels are red, green and blue, if there are just those three."""
    channels = [] if ome is None else ome.findall("{*}Channel")
    names = [channel.get("Name", "").strip().lower() for channel in channels]
    colors = next((colors for colors in COLOR_NAMES if sorted(colors) == sorted(names)), ())
    return [names.index(color) for color in colors]


def pixel_sides_um(tiff: TiffFile, page: TiffPage, ome: Element | None) -> tuple[float, float]:
    """The first believable size. A converter may leave 72 dpi in the tags, beside the true one."""
    return next((sides for sides in _sides(tiff, page, ome) if is_believable(sides[0])), (0, 0))


def _sides(tiff: TiffFile, page: TiffPage, ome: Element | None) -> Iterator[tuple[float, float]]:
    with suppress(ValueError):
        if ome is not None:
            across, down = (
                float(ome.get(f"PhysicalSize{axis}", 0))
                * UM_PER_UNIT.get(ome.get(f"PhysicalSize{axis}Unit", "µm"), 0)
                for axis in "XY"
            )
            yield across, down
    if aperio := re.search(r"(?s)^Aperio.*\|MPP = (\d+(\.\d+)?)", page.description):
        yield float(aperio[1]), float(aperio[1])
    imagej_unit = str((tiff.imagej_metadata or {}).get("unit")).lower()
    unit = UM_PER_UNIT.get(imagej_unit) or UM_PER_RESUNIT.get(RESUNIT(page.resolutionunit), 0)
    with suppress(TypeError, ValueError, ZeroDivisionError):
        fractions = (page.tags.valueof(f"{axis}Resolution") for axis in "XY")
        # In single precision, as libtiff has it, so that the size is the one that DSA shows.
        across, down = (unit / float(np.float32(dots / length)) for dots, length in fractions)
        yield across, down


def centre_nm(page: TiffPage) -> tuple[float, float] | None:
    x, y = map(page.tags.valueof, NDPI_CENTRE_TAGS)
    return (x, y) if isinstance(x, int) and isinstance(y, int) else None
