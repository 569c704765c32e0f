"""A reader for each family of slide files, and the choice among them."""

from contextlib import suppress
from pathlib import Path

from openslide import OpenSlide

from svgpcr.slides.companions import companions
from svgpcr.slides.names import UNSUPPORTED, as_unicode
from svgpcr.slides.readers.image import ImageReader
from svgpcr.slides.readers.reader import Reader, RefusalError
from svgpcr.slides.readers.tiff import TiffReader, is_tiff
from svgpcr.slides.readers.vendor import VendorReader, require_objectives

VENDOR_SUFFIXES = (".mrxs", ".vms", ".vmu", ".czi", ".dcm", ".svslide")
"""Of files that only OpenSlide can read, whatever else they look like."""


def open_reader(path: Path, frame: int) -> Reader:
    suffix = path.suffix.lower()
    if suffix in UNSUPPORTED:
        raise RefusalError(
            f"is in the {UNSUPPORTED[suffix]} format, which svgpcr cannot read. "
            "Convert it to a pyramidal OME-TIFF, with its maker's software or Bio-Formats."
        )
    if not path.stat().st_size:
        raise RefusalError("is empty, as when a copy has failed. Copy it again.")
    _require_companions(path)
    vendor = OpenSlide.detect_format(path)
    if not is_tiff(path):
        return VendorReader(path) if vendor or suffix in VENDOR_SUFFIXES else ImageReader(path)
    if vendor is None:
        return TiffReader(path, frame)
    if vendor == "generic-tiff":
        tiff = TiffReader(path, frame)
        return tiff if tiff.has_plain_colors else VendorReader(path)
    if vendor == "aperio":
        tiff = TiffReader(path, frame)
        with suppress(RefusalError):
            return VendorReader(path, tiff)
        return tiff
    if vendor == "hamamatsu":
        with suppress(RefusalError):
            return VendorReader(path)
        return TiffReader(path, frame)  # OpenSlide does not show a stack of focal planes.
    if vendor == "leica":
        require_objectives(path)
    return VendorReader(path)  # Other vendors' TIFFs overlap their tiles, or hold several scenes.


def _require_companions(path: Path) -> None:
    try:
        for companion in companions(path):
            companion.stat()
    except (FileNotFoundError, NotADirectoryError) as error:
        kind = "folder" if path.suffix.lower() == ".mrxs" else "file"
        raise RefusalError(
            f"is only an index, and the {kind} {as_unicode(error.filename)} with its pixels is "
            "missing. Copy that too, and keep its name."
        ) from error
