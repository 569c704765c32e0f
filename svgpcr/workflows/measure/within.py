"""The part of each slide that is measured: a drawn class, or the shapes in a GeoJSON file."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import shapely
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.region import names_geojson, read_outlines
from svgpcr.annotations.text import folded
from svgpcr.errors import OptionError
from svgpcr.maps.folders import MapFile
from svgpcr.maps.stored import StoredMap
from svgpcr.study.config import slide_key
from svgpcr.study.study import Study

Within = Callable[[StoredMap], BaseGeometry | None]
"""Gives None for a map whose slide has no such shape."""


def shapes_within(within: Path | str, study: Study | None) -> Within:
    path = Path(within).expanduser()
    if files := [one for one in sorted(path.glob("[!.]*")) if names_geojson(one.name)]:
        return _by_slide(files)
    if isinstance(within, Path) or names_geojson(within):
        shape = read_outlines(path)
        return lambda stored: shape

    from svgpcr.study.local import LocalStudy, study_around

    opened = cache(LocalStudy)
    return lambda stored: _drawn(
        within, study or stored.study or opened(study_around(_slide_path(stored))), stored
    )


def _by_slide(files: Sequence[Path]) -> Within:
    named = defaultdict(list)
    for path in files:
        named[slide_key(path.stem)].append(path)

    def outlines(stored: StoredMap) -> BaseGeometry | None:
        paths = named[slide_key(stored.slide)]
        if paths[1:]:
            raise OptionError(f"{paths[0]} and {paths[1]} are both for {stored.slide}. Keep one.")
        return read_outlines(paths[0]) if paths else None

    return outlines


def _drawn(name: str, study: Study, stored: StoredMap) -> BaseGeometry | None:
    """All that anyone outlined under that name, with whatever else is drawn inside it."""
    drawings = study.drawings(stored.slide) if stored.slide in study.slide_names else ()
    shapes = [
        shape.geometry
        for drawing in drawings
        for shape in drawing.shapes
        if not shape.is_mark
        and folded(name)
        in map(folded, (shape.label.name, study.config.class_of(shape.label) or ""))
    ]
    return shapely.union_all(shapes) if shapes else None


def _slide_path(stored: StoredMap) -> Path:
    path = stored.slide_path if isinstance(stored, MapFile) else None
    if path is None or not path.exists():
        raise OptionError(
            f"The slide of the map {stored.name} cannot be found, nor the drawings on it. "
            "Give their folder with --study."
        )
    return path
