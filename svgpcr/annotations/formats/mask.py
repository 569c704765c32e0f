"""Mask images, in which a pixel's value is the code of its class."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError
from shapely import MultiPolygon

from svgpcr.annotations import limits
from svgpcr.annotations.shapes import Drawing, Label, Shape
from svgpcr.annotations.text import tidy
from svgpcr.errors import AnnotationError
from svgpcr.grid import Grid


@dataclass(frozen=True)
class MaskKey:
    """How a study's masks are to be read."""

    codes: Mapping[int, str] = field(default_factory=dict)
    """The class of each pixel value. 0 is undrawn unless it is listed."""
    downsample: float = 1.0
    """Base pixels per mask pixel."""


def read_mask(content: bytes, source: str, key: MaskKey, slide_px: tuple[int, int]) -> Drawing:
    """Each code as one shape that follows its pixels exactly."""
    from svgpcr.annotations.vectorize.trace import outline

    if not key.codes:
        raise AnnotationError(
            f"{source} is a mask, but the study has no class table. Put classes.csv, with the "
            "columns label and code, in the study's folder, or give the codes in svgpcr.yaml."
        )
    values = _values(_open(content, source, key.downsample, slide_px), source, key)
    found = [code for code in _distinct(values) if code or 0 in key.codes]
    if unknown := [code for code in found if code not in key.codes]:
        raise AnnotationError(
            f"{source} has pixels of value {unknown[0]}, which the class table does not list. Add "
            "that code, or save the mask again without smoothing or lossy compression."
        )
    if len(found) > limits.CLASSES:
        raise AnnotationError(f"{source} has more than the limit of {limits.CLASSES} codes.")
    labels = np.zeros(values.shape, np.uint8)
    for label, code in enumerate(found, 1):
        np.copyto(labels, np.uint8(label), where=values == code)
    polygons = outline(labels, Grid(key.downsample), max_nodes=limits.MASK_CORNERS)
    if polygons is None:
        raise AnnotationError(
            f"{source} has more than the limit of {limits.MASK_CORNERS:,} corners in its borders. "
            "Remove its speckle."
        )
    shapes = (
        Shape(Label(key.codes[code]), MultiPolygon(list(polygons[label])))
        for label, code in enumerate(found, 1)
    )
    return Drawing(source, tuple(shapes), is_mask=True)


def _distinct(values: NDArray[Any]) -> list[int]:
    """The values that occur. Only the first of each run is looked at, as runs are long."""
    flat = values.ravel()
    return list(np.unique(np.r_[flat[:1], flat[1:][flat[1:] != flat[:-1]]]).tolist())


def _open(content: bytes, source: str, downsample: float, slide_px: tuple[int, int]) -> Image.Image:
    try:
        with warnings.catch_warnings(action="ignore"):  # The size is checked here, before decoding.
            image = Image.open(BytesIO(content), formats=("PNG", "TIFF"))
            _require_fit(image.size, source, downsample, slide_px)
            return image.copy()
    except AnnotationError:
        raise
    except Exception as error:  # Each decoder has exceptions of its own.
        reason = "not a PNG or TIFF" if isinstance(error, UnidentifiedImageError) else error
        raise AnnotationError(
            f"{source} cannot be read as a mask ({tidy(str(reason))}). Save it again as a PNG."
        ) from error


def _values(image: Image.Image, source: str, key: MaskKey) -> NDArray[Any]:
    """(row, column): the codes, however the image stores them. Transparent pixels are 0."""
    pixels = np.asarray(image)
    if image.mode == "P":
        # A palette's indices are the codes, unless an optimiser made it from a grey mask.
        palette = np.resize(np.array(image.getpalette() or [0], np.uint8), (256, 3))
        used = palette[_distinct(pixels)]
        is_grey = (used == used[:, :1]).all() and len(np.unique(used)) == len(used) > 1
        return palette[pixels, 0] if is_grey and set(used[:, 0]) <= {0, *key.codes} else pixels
    if pixels.ndim == 2:
        return pixels.astype(np.uint8) if pixels.dtype == np.bool_ else pixels
    if image.mode.endswith("A"):
        pixels = pixels[..., :-1] * (pixels[..., -1:] > 0)
    if (pixels != pixels[..., :1]).any():
        raise AnnotationError(
            f"{source} is in colour. Save it as a grey or palette image of the classes' codes."
        )
    return pixels[..., 0]


def _require_fit(
    size: tuple[int, int], source: str, downsample: float, slide_px: tuple[int, int]
) -> None:
    if size[0] * size[1] > limits.MASK_PIXELS:
        raise AnnotationError(
            f"{source} has more than the limit of {limits.MASK_PIXELS:,} pixels. "
            "Scale it down, and set mask_downsample in svgpcr.yaml."
        )
    if np.abs(np.multiply(size, downsample) - slide_px).max() >= downsample:
        raise AnnotationError(
            f"{source} is {size[0]} × {size[1]} pixels, but its slide is {slide_px[0]} × "
            f"{slide_px[1]}. If it covers the whole slide, set `mask_downsample: "
            f"{slide_px[0] / size[0]:.6g}` in svgpcr.yaml."
        )
