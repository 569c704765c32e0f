"""Mask images, in which a pixel's value or colour stands for its class."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from shapely import MultiPolygon

from svgpcr.annotations import limits
from svgpcr.annotations.formats.format import Format, MaskKey, Source
from svgpcr.annotations.formats.mask_image import MaskImage, decode_mask
from svgpcr.annotations.shapes import Drawing, Label, Shape
from svgpcr.errors import AnnotationError
from svgpcr.grid import Grid

Legend = Mapping[Any, str | None]
"""The class of each value that a mask holds; None is undrawn."""

BLACK, WHITE = 0x000000, 0xFFFFFF


def _read(image: MaskImage, source: Source) -> list[Drawing]:
    """Each value as one shape that follows its pixels exactly."""
    from svgpcr.annotations.vectorize.trace import outline

    if not source.key.codes and not source.key.colors:
        raise AnnotationError(
            f"{source.name} is a mask, but the study has no class table. Put classes.csv, with the "
            "columns label and code, in the study's folder, or give the codes in svgpcr.yaml."
        )
    grid = Grid(_downsample(image, source))
    values, legend, remarks = _interpreted(image, source)
    drawn = {value: name for value, name in legend.items() if name}
    if len(drawn) > limits.CLASSES:
        raise AnnotationError(f"{source.name} has more than the limit of {limits.CLASSES} codes.")
    labels = np.zeros(values.shape, np.uint8)
    for label, value in enumerate(drawn, 1):
        np.copyto(labels, np.uint8(label), where=values == value)
    polygons = outline(labels, grid, max_nodes=limits.MASK_CORNERS)
    if polygons is None:
        raise AnnotationError(
            f"{source.name} has more than the limit of {limits.MASK_CORNERS:,} corners in its "
            "borders. Remove its speckle."
        )
    shapes = (
        Shape(Label(name), MultiPolygon(list(polygons[label])))
        for label, name in enumerate(drawn.values(), 1)
    )
    return [Drawing(source.name, tuple(shapes), is_mask=True, remarks=remarks)]


def _interpreted(image: MaskImage, source: Source) -> tuple[NDArray[Any], Legend, tuple[str, ...]]:
    """One value for each pixel, what the values mean, and any doubt about that."""
    values, first = image.values, image.values[..., 0]
    if image.palette is not None:
        return first, *_palette_legend(_distinct(first), image.palette, source)
    is_grey = bool((values == values[..., :1]).all())
    if values.shape[2] == 1 or (is_grey and _lists(source.key, _distinct(first))):
        first = np.nan_to_num(first, nan=0) if first.dtype.kind == "f" else first
        return first, _by_code({code: code for code in _distinct(first)}, source), ()
    colors = _packed(values >> 8 if values.dtype == np.uint16 and values.max() > 255 else values)
    found = _distinct(colors)
    legend = _by_color(dict(zip(found, found, strict=True)), source.key)
    if len(legend) == len(found) and colors.any():
        return colors, legend, ()
    if is_grey or not values[..., 1:].any():  # Some tools keep the codes in the red band alone.
        return first, _by_code({code: code for code in _distinct(first)}, source), ()
    unknown = next((color for color in found if color not in legend), found[0])
    raise AnnotationError(
        f"{source.name} is in colour, and no one class has the colour #{unknown:06x}. Give each "
        "class its own colour in the class table, and save the mask without smoothing or lossy "
        "compression."
    )


def _palette_legend(
    indices: list[int], palette: NDArray[np.uint8], source: Source
) -> tuple[Legend, tuple[str, ...]]:
    """Indices are codes, unless a program made them up as it converted colours or greys."""
    key, used = source.key, palette[indices]
    by_color = _by_color(dict(zip(indices, _packed(used).tolist(), strict=True)), key)
    disagree = any(name not in (None, key.codes.get(at)) for at, name in by_color.items())
    doubt = f"In {source.name}, the palette and the class table give different classes; the "
    if disagree and len(by_color) == len(indices):
        return by_color, (doubt + "colours were followed, and not the indices.",)
    greys = used[:, 0].tolist()
    if (used == used[:, :1]).all() and len(set(greys)) == len(greys) > 1 and _lists(key, greys):
        return _by_code(dict(zip(indices, greys, strict=True)), source), ()
    remarks = (doubt + "indices were followed, since some colours are not in the table.",)
    return _by_code({index: index for index in indices}, source), remarks * disagree


def _lists(key: MaskKey, codes: list[Any]) -> bool:
    return set(codes) <= {0, *key.codes}


def _by_code(codes: Mapping[Any, Any], source: Source) -> Legend:
    for code in codes.values():
        if code and code not in source.key.codes:
            raise AnnotationError(
                f"{source.name} has pixels of value {code:g}, which the class table does not "
                "list. Add that code, or save the mask again with whole numbers, and without "
                "smoothing or lossy compression."
            )
    return {value: source.key.codes.get(code) for value, code in codes.items()}


def _by_color(colors: Mapping[int, int], key: MaskKey) -> Legend:
    """The values whose colour is known. Black and white are as code 0, unless a class has them."""
    known = dict.fromkeys((BLACK, WHITE), key.codes.get(0))
    known |= {int(color[1:], 16): name for color, name in key.colors.items()}
    if set(colors.values()) == {BLACK, WHITE} and known[BLACK] == known[WHITE]:
        return {}  # One of the two is the drawing.
    return {value: known[color] for value, color in colors.items() if color in known}


def _packed(rgb: NDArray[Any]) -> NDArray[np.int32]:
    """Colours as the numbers 0xrrggbb."""
    red, green, blue = (rgb[..., band].astype(np.uint8) for band in range(3))
    return np.asarray(red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue)


def _distinct(values: NDArray[Any]) -> list[Any]:
    """The values that occur. Only the first of each run is looked at, as runs are long."""
    flat = values.ravel()
    return list(np.unique(np.r_[flat[:1], flat[1:][flat[1:] != flat[:-1]]]).tolist())


def _downsample(image: MaskImage, source: Source) -> float:
    """A mask is of its slide's size or at the study's scale. Any other could be a crop."""
    (height, width), slide = image.values.shape[:2], source.slide

    def fits(downsample: float) -> bool:
        gaps = width * downsample - slide.width_px, height * downsample - slide.height_px
        return all(abs(gap) < downsample for gap in gaps)

    for downsample in (source.key.downsample, 1.0):
        if fits(downsample):
            return downsample
    needed = max(slide.width_px, slide.height_px) / max(width, height, 1)
    if not fits(needed):
        advice = "A mask must cover its whole slide: check that it belongs to this one."
    elif source.key.downsample == 1:
        advice = (
            f"If it covers the whole slide, set `mask_downsample: {needed:.6g}` in svgpcr.yaml."
        )
    else:
        advice = (
            f"Its scale is {needed:.6g}, but all masks that are not of full size must share one "
            f"scale, and mask_downsample is {source.key.downsample:g}. Resize it, or change that."
        )
    raise AnnotationError(
        f"{source.name} is {width} × {height} pixels, but its slide is {slide.width_px} × "
        f"{slide.height_px}. {advice}"
    )


FORMAT = Format("a mask", (".png", ".tif", ".tiff"), decode_mask, _read)
