"""Regions of a slide, in the forms that Slicer CLI tasks are given them."""

import re

import numpy as np
from shapely import Polygon
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations import limits
from svgpcr.annotations.geometry import Points, as_points, box_points, enclosed
from svgpcr.annotations.text import tidy
from svgpcr.errors import OptionError


def parse_region(text: str) -> BaseGeometry | None:
    """The area meant, in base pixels; None is the whole slide.

    Four numbers are left, top, width and height. Six are a centre and radii, each as x, y, z.
    More are the x, y pairs of polygons, with -1, -1 between one and the next.
    """
    try:
        words = re.sub(r"[][(),]", " ", text).split(maxsplit=2 * limits.REGION_VERTICES)
        if len(words) > 2 * limits.REGION_VERTICES:
            raise ValueError(f"it has more than the limit of {limits.REGION_VERTICES:,} vertices")
        numbers = [float(word) for word in words]
        if numbers in ([], [-1] * 4):
            return None
        region = _combined(_rings(numbers))
        if region.is_empty:
            raise ValueError("it has no area")
    except ValueError as error:
        raise OptionError(
            f"The region {tidy(text[:60])!r} cannot be used: {tidy(str(error))}. "
            "Give left,top,width,height in base pixels, or the x,y pairs of a polygon."
        ) from error
    return region


def _rings(numbers: list[float]) -> list[Points]:
    if len(numbers) < 4 or len(numbers) % 2:
        raise ValueError(f"it has {len(numbers)} number(s)")
    points = as_points(np.reshape(numbers, (-1, 2)))
    if len(numbers) <= 6:
        size = numbers[2:] if len(numbers) == 4 else [2 * radius for radius in numbers[3:5]]
        if min(size) <= 0:
            raise ValueError("its width and height must be above 0")
        center = points[0] + points[1] / 2 if len(numbers) == 4 else points[0]
        return [box_points(center.tolist(), size)]
    breaks = np.flatnonzero((points == -1).all(axis=1)).tolist()
    if len(breaks) >= limits.REGION_SHAPES:
        raise ValueError(f"it has more than the limit of {limits.REGION_SHAPES:,} shapes")
    return [points[a + 1 : b] for a, b in zip([-1, *breaks], [*breaks, len(points)], strict=True)]


def _combined(rings: list[Points]) -> BaseGeometry:
    """All of the shapes, but one that lies wholly inside others is a hole, as HistomicsUI sends."""
    region: BaseGeometry = Polygon()
    for shape in sorted((enclosed(ring)[0] for ring in rings), key=lambda shape: -shape.area):
        region = region - shape if region.contains_properly(shape) else region | shape
    return region
