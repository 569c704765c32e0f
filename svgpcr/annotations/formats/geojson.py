"""QuPath's GeoJSON, as versions 0.2 and later write it."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any

import orjson
from PIL import ImageColor
from shapely import Polygon

from svgpcr import __version__
from svgpcr.annotations.geometry import as_points, nearly_closes, rings_of
from svgpcr.annotations.layers import MARK, NOTICE
from svgpcr.annotations.shapes import Drawing, Label, Sketch, reading
from svgpcr.annotations.text import hex_color, tidy

OLD_OBJECT_TYPES = {
    "PathCellObject": "cell",
    "PathDetectionObject": "detection",
    "PathTileObject": "tile",
    "TMACoreObject": "tmaCore",
}
"""Before 0.4, QuPath gave an object's type as its id."""
BUILT_IN_CLASSES = {"Ignore*": "ignore", "Region*": "roi"}


def qupath_json(polygons: Mapping[str, Sequence[Polygon]], colors: Mapping[str, str]) -> bytes:
    """Our polygons as QuPath annotations, marked so that they never vote."""
    features = []
    for name, members in polygons.items():
        classification = {"name": name, "color": list(ImageColor.getrgb(colors[name]))}
        features += [
            {
                "type": "Feature",
                "geometry": {"type": "Polygon", "coordinates": rings},
                "properties": {"objectType": "annotation", "classification": classification},
            }
            for rings in rings_of(members)
        ]
    written = orjson.dumps(features, option=orjson.OPT_SERIALIZE_NUMPY)
    mark = {"version": __version__, "use": NOTICE, "features_hash": sha256(written).hexdigest()}
    return orjson.dumps(
        {"type": "FeatureCollection", MARK: mark, "features": orjson.Fragment(written)}
    )


def is_untouched_collection(content: Mapping[str, Any]) -> bool:
    """Whether parsed GeoJSON is ours, with its features as we wrote them."""
    found = sha256(orjson.dumps(content.get("features"))).hexdigest()
    return bool(content.get(MARK, {}).get("features_hash") == found)


def is_geojson(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else content
    return isinstance(first, dict) and first.get("type") in ("Feature", "FeatureCollection")


def read_geojson(content: Any, source: str) -> Drawing:
    """The drawing in parsed JSON: a feature collection, a list of features, or one."""
    if isinstance(content, dict) and MARK in content:
        return Drawing(source, is_prediction=True)
    sketch = Sketch(source)
    with reading(source, "the list of features"):
        is_collection = isinstance(content, dict) and content["type"] == "FeatureCollection"
        features = content["features"] if is_collection else content
        for number, feature in enumerate(features if isinstance(features, list) else [features], 1):
            with reading(source, f"feature {number}"):
                _add_feature(sketch, feature)
    return sketch.finished()


def _add_feature(sketch: Sketch, feature: Mapping[str, Any]) -> None:
    properties = feature.get("properties") or {}
    kind = properties.get("objectType") or properties.get("object_type")
    kind = kind or OLD_OBJECT_TYPES.get(tidy(feature.get("id")), "annotation")
    if kind == "annotation":
        _add_geometry(sketch, feature["geometry"], _label(properties))
    else:  # A program found these; they are not a person's votes.
        sketch.skip("TMA core" if kind == "tmaCore" else "detection")


def _add_geometry(sketch: Sketch, geometry: Mapping[str, Any] | None, label: Label) -> None:
    if geometry is None:
        sketch.skip("shape with no area")
    elif geometry["type"] == "GeometryCollection":
        for member in geometry["geometries"]:
            _add_geometry(sketch, member, label)
    else:
        kind, coordinates = geometry["type"].removeprefix("Multi"), geometry["coordinates"]
        for part in [coordinates] if kind == geometry["type"] else coordinates:
            if kind == "Polygon":
                shell, *holes = map(as_points, part or [[]])
                sketch.add(label, shell, holes)
            elif kind == "LineString" and nearly_closes(line := as_points(part)):
                sketch.add(label, line)
            else:
                sketch.skip("open line" if kind == "LineString" else kind)


def _label(properties: Mapping[str, Any]) -> Label:
    given = properties.get("classification") or {}
    given = given if isinstance(given, dict) else {"name": given}
    name = tidy(given.get("name") or ": ".join(given.get("names", ())))
    if not name:
        return Label(tidy(properties.get("name")), is_class=False)
    color = given.get("color", given.get("colorRGB"))
    if isinstance(color, int):
        color = f"#{color & 0xFFFFFF:06x}"
    elif isinstance(color, list):
        color = f"rgb{tuple(color[:3])}"
    return Label(BUILT_IN_CLASSES.get(name, name), hex_color(tidy(color)))
