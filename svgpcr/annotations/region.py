"""Regions of a slide: as numbers, as Slicer CLI tasks are given them, or in a GeoJSON file."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from numbers import Real
from pathlib import Path

import numpy as np
import shapely
from shapely import Polygon
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations import limits
from svgpcr.annotations.formats.geojson import is_geojson, read_geojson
from svgpcr.annotations.formats.syntax import parse_json
from svgpcr.annotations.geometry import (
    Points,
    as_points,
    box_points,
    enclosed,
    polygonal,
    polygons_of,
    rings_of,
)
from svgpcr.annotations.text import require_size, tidy
from svgpcr.errors import OptionError

Region = str | Path | BaseGeometry | Sequence[float]
"""In base pixels: numbers, or their text; a GeoJSON file; or a shape."""

WHOLE_SLIDE = "-1,-1,-1,-1"


def read_region(given: Region | Iterable[Region] | None) -> BaseGeometry | None:
    """All that one or several regions cover; None is the whole slide.

    Four numbers are left, top, width and height. More are the x, y pairs of polygons, with
    -1, -1 between one and the next.
    """
    if isinstance(given, BaseGeometry):
        if (region := polygonal(shapely.make_valid(given))).is_empty:
            raise OptionError("The region has no area. Give a polygon, in base pixels.")
        return region
    if isinstance(given, Path) or (isinstance(given, str) and names_geojson(given)):
        return read_outlines(Path(given).expanduser())
    if given is None or isinstance(given, str):
        return _from_numbers(given or "", has_radii=False)
    members = list(given)
    if all(isinstance(member, Real) for member in members):
        return read_region(",".join(map(str, members)))
    parts = [read_region(member) for member in members]  # type: ignore[arg-type]
    return None if None in parts else shapely.union_all(parts)


def parse_region(text: str) -> BaseGeometry | None:
    """A region as a task is sent it, in which six numbers are a centre and radii, each x, y, z."""
    return _from_numbers(text, has_radii=True)


def slicer_text(region: BaseGeometry | None) -> str:
    """What `parse_region` reads back as `region`. A closed ring has eight numbers at least."""
    if region is None:
        return WHOLE_SLIDE
    rings = (ring for polygon in rings_of(list(polygons_of(region))) for ring in polygon)
    return ",-1,-1,".join(",".join(map(str, ring.ravel().tolist())) for ring in rings)


def read_outlines(path: Path) -> BaseGeometry:
    """All that the outlines in a GeoJSON file enclose, whatever their classes."""
    try:
        require_size(path.stat().st_size, str(path), limits.ANNOTATION_BYTES, OptionError)
        content = parse_json(path.read_bytes(), str(path))
    except OSError as error:
        raise OptionError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if not is_geojson(content):
        raise OptionError(f"{path} is not GeoJSON. Export the outlines as GeoJSON.")
    shapes = [shape for shape in read_geojson(content, str(path)).shapes if not shape.is_mark]
    if not shapes:
        raise OptionError(f"{path} has no outline that a person drew. Export one that has an area.")
    return shapely.union_all([shape.geometry for shape in shapes])


def names_geojson(text: str) -> bool:
    return text.lower().endswith("json")


def _from_numbers(text: str, has_radii: bool) -> BaseGeometry | None:
    try:
        words = re.sub(r"[][(),]", " ", text).split(maxsplit=2 * limits.REGION_VERTICES)
        if len(words) > 2 * limits.REGION_VERTICES:
            raise ValueError(f"it has more than the limit of {limits.REGION_VERTICES:,} vertices")
        numbers = [float(word) for word in words]
        if numbers in ([], [-1] * 4):
            return None
        region = _combined(_rings(numbers, has_radii))
        if region.is_empty:
            raise ValueError("it has no area")
    except ValueError as error:
        raise OptionError(
            f"The region {tidy(text[:60])!r} cannot be used: {tidy(str(error))}. "
            "Give left,top,width,height in base pixels, or the x,y pairs of a polygon."
        ) from error
    return region


def _rings(numbers: list[float], has_radii: bool) -> list[Points]:
    if len(numbers) < 4 or len(numbers) % 2:
        raise ValueError(f"it has {len(numbers)} number(s)")
    points = as_points(np.reshape(numbers, (-1, 2)))
    if len(numbers) == 4 or (len(numbers) == 6 and has_radii):
        size = numbers[2:] if len(numbers) == 4 else [2 * radius for radius in numbers[3:5]]
        if min(size) <= 0:
            raise ValueError("its width and height must be above 0")
        center = points[0] + points[1] / 2 if len(numbers) == 4 else points[0]
        return [box_points(center.tolist(), size)]
    breaks = np.flatnonzero((points == -1).all(axis=1)).tolist()
    if len(breaks) >= limits.REGION_SHAPES:
        raise ValueError(f"it has more than the limit of {limits.REGION_SHAPES:,} shapes")
    rings = [points[a + 1 : b] for a, b in pairwise([-1, *breaks, len(points)])]
    if not len(rings[0]) or any(0 < len(ring) < 3 for ring in rings):
        raise ValueError("-1,-1 ends a polygon, and each needs three points")
    return rings


def _combined(rings: list[Points]) -> BaseGeometry:
    """All of the shapes, but one that lies wholly inside others is a hole, as HistomicsUI sends."""
    region: BaseGeometry = Polygon()
    for shape in sorted((enclosed(ring)[0] for ring in rings), key=lambda shape: -shape.area):
        region = region - shape if region.contains_properly(shape) else region | shape
    return region
