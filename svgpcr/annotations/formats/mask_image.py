"""Decoding a mask's PNG or TIFF to the values that it stores."""

import warnings
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from svgpcr.annotations import limits
from svgpcr.annotations.text import tidy
from svgpcr.errors import AnnotationError
from svgpcr.grid import Orientation


@dataclass(frozen=True)
class MaskImage:
    values: NDArray[Any]
    """(row, column, band), without alpha. Transparent pixels are 0."""
    palette: NDArray[np.uint8] | None = None
    """(index, RGB), if the values are indices."""


def decode_mask(content: bytes, source: str) -> MaskImage:
    try:
        with warnings.catch_warnings(action="ignore"):  # The size is checked here, before decoding.
            return (_tiff if content.startswith((b"II", b"MM")) else _png)(content, source)
    except AnnotationError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(source) from error
    except Exception as error:  # Each decoder has exceptions of its own.
        reason = "not a PNG or TIFF" if isinstance(error, UnidentifiedImageError) else error
        raise AnnotationError(
            f"{source} cannot be read as a mask ({tidy(str(reason))}). Save it again as a PNG."
        ) from error


def _png(content: bytes, source: str) -> MaskImage:
    from imagecodecs import png_decode

    image = Image.open(BytesIO(content), formats=("PNG",))
    _require_one_plane(source, image.width * image.height, getattr(image, "n_frames", 1))
    if image.mode == "P":
        image.apply_transparency()
        palette = np.resize(np.array(image.getpalette("RGBA") or [0], np.uint8), (256, 4))
        return MaskImage(np.atleast_3d(np.asarray(image)), palette[:, :3] * (palette[:, 3:] > 0))
    # Pillow keeps only the upper half of a 16-bit colour.
    values = np.atleast_3d(png_decode(content) if "RGB" in image.mode else np.asarray(image))
    return MaskImage(_without_alpha(values) if values.shape[2] in (2, 4) else values)


def _tiff(content: bytes, source: str) -> MaskImage:
    """The stored numbers are the codes, whether a viewer is told to show 0 as black or white."""
    from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile

    with TiffFile(BytesIO(content)) as tiff:
        len(tiff.pages)  # Counting breaks a circular chain of pages, which `series` would follow.
        page = tiff.pages.first
        if page.compression == COMPRESSION.JPEG:
            raise ValueError("its JPEG compression has changed its values")
        has_alpha = bool(page.extrasamples and page.extrasamples[-1])
        is_color = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
        pages = sum(len(one.pages) for one in tiff.series if one.keyframe.shape == page.shape)
        bands = page.samplesperpixel - has_alpha - 2 * is_color
        size = max(page.imagewidth * page.imagelength, page.tilewidth * page.tilelength)
        _require_one_plane(source, size, pages * bands * page.imagedepth)
        planes = page.asarray(squeeze=False)[:, 0]
        values = np.moveaxis(planes, 0, -1).reshape(page.imagelength, page.imagewidth, -1)
        values = Orientation(page.tags.valueof("Orientation", 1)).upright(values)
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            colors = page.colormap.T >> 8 * int(page.colormap.max() > 255)
            return MaskImage(values[..., :1], np.resize(colors.astype(np.uint8), (2**16, 3)))
        return MaskImage(_without_alpha(values) if has_alpha else values)


def _without_alpha(values: NDArray[Any]) -> NDArray[Any]:
    shown = np.asarray(values[..., :-1] * (values[..., -1:] > 0))
    if not shown.any() and (values != values[0, 0]).any():
        raise ValueError(
            "all that is drawn in it is transparent, or only in its transparency, as when each "
            "class has a channel. A pixel's value must be the code of its class"
        )
    return shown


def _require_one_plane(source: str, pixels: int, planes: int) -> None:
    if pixels > limits.MASK_PIXELS:
        raise _too_large(source)
    if planes > 1:
        raise AnnotationError(
            f"{source} has {planes} pages or channels, and does not say which class each one is. "
            "Save it as one page, in which a pixel's value is the code of its class."
        )


def _too_large(source: str) -> AnnotationError:
    return AnnotationError(
        f"{source} has more than the limit of {limits.MASK_PIXELS:,} pixels. "
        "Scale it down, and set mask_downsample in svgpcr.yaml."
    )
