"""The part of each slide that is measured: a drawn class, or the shapes in a GeoJSON file."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import shapely
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.region import read_outlines
from svgpcr.annotations.text import folded
from svgpcr.errors import OptionError
from svgpcr.maps.folders import MapFile
from svgpcr.maps.stored import StoredMap
from svgpcr.slides.names import ANNOTATIONS, bare_name
from svgpcr.study.study import Study

Within = Callable[[StoredMap], BaseGeometry | None]
"""Gives None for a map whose slide has no such shape."""


def shapes_within(within: Path | str, study: Study | None) -> Within:
    path = Path(within)
    if isinstance(within, Path) or within.lower().endswith("json") or _holds_outlines(path):
        return _from_folder(path) if path.is_dir() else _from_file(path)
    opened = cache(_open_study)
    return lambda stored: _drawn(within, study or stored.study or opened(_home(stored)), stored)


def _holds_outlines(path: Path) -> bool:
    return any(path.glob("*.geojson"))


def _from_file(path: Path) -> Within:
    shape = read_outlines(path)
    return lambda stored: shape


def _from_folder(folder: Path) -> Within:
    files = {folded(bare_name(path.stem)): path for path in folder.glob("*.*json")}

    def outlines(stored: StoredMap) -> BaseGeometry | None:
        path = files.get(folded(bare_name(stored.slide)))
        return read_outlines(path) if path else None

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


def _home(stored: StoredMap) -> Path:
    """The folder of the study in which the map's slide lay."""
    path = stored.slide_path if isinstance(stored, MapFile) else None
    if path is None or not path.exists():
        raise OptionError(
            f"The slide of the map {stored.name} cannot be found, nor the drawings on it. "
            "Give their folder with --study."
        )
    return next((one for one in path.parents if (one / ANNOTATIONS).is_dir()), path.parent)


def _open_study(folder: Path) -> Study:
    from svgpcr.study.local import LocalStudy

    return LocalStudy(folder)
