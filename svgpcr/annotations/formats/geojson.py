"""GeoJSON, as QuPath 0.2 and later write it, and as DSA exports it."""

import math
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any

import orjson
from PIL import ImageColor
from shapely import Polygon

from svgpcr import __version__
from svgpcr.annotations.formats import dsa
from svgpcr.annotations.formats.format import Format
from svgpcr.annotations.formats.syntax import parse_json
from svgpcr.annotations.geometry import Points, as_points, box_points, rings_of
from svgpcr.annotations.layers import MARK, NOTICE, is_ours
from svgpcr.annotations.shapes import Drawing, Label, Sketch, reading
from svgpcr.annotations.text import folded, hex_color, tidy

OLD_OBJECT_TYPES = {
    "PathCellObject": "cell",
    "PathDetectionObject": "detection",
    "PathTileObject": "tile",
    "TMACoreObject": "tmaCore",
}
"""Before 0.4, QuPath gave an object's type as its id."""
REGION = "Region*"
BUILT_IN_CLASSES = {"Ignore*": "ignore", REGION: "roi"}
GEOMETRIES = ("Polygon", "MultiPolygon", "GeometryCollection")
"""Those that scripts save bare, with no feature around them."""
MAPPED = "shape of an svgpcr map"
FEATURE_MARKS = {"measurements": {MARK: 1}, "metadata": {MARK: NOTICE}}
"""QuPath drops a collection's own members, but keeps these. An export may leave out the first,
and QuPath before 0.5 the second."""


def qupath_json(polygons: Mapping[str, Sequence[Polygon]], colors: Mapping[str, str]) -> bytes:
    """Our polygons as QuPath annotations, marked so that they never vote."""
    features = []
    for name, members in polygons.items():
        classification = {"name": name, "color": list(ImageColor.getrgb(colors[name]))}
        features += _features(members, {"classification": classification})
    return _collection(features)


def qupath_regions_json(regions: Sequence[tuple[str, Polygon]], color: str) -> bytes:
    """Named outlines, marked in the same way, and in QuPath's class for what is no tissue class."""
    style = {"classification": {"name": REGION}, "color": list(ImageColor.getrgb(color))}
    return _collection(
        [one for name, shape in regions for one in _features([shape], {"name": name, **style})]
    )


def _features(polygons: Sequence[Polygon], own: Mapping[str, Any]) -> list[dict[str, Any]]:
    properties = {"objectType": "annotation", **own, **FEATURE_MARKS}
    return [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": rings},
            "properties": properties,
        }
        for rings in rings_of(polygons)
    ]


def _collection(features: Sequence[Mapping[str, Any]]) -> bytes:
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
    return isinstance(first, dict) and first.get("type") in (
        "Feature",
        "FeatureCollection",
        *GEOMETRIES,
    )


def read_geojson(content: Any, source: str) -> Drawing:
    """The drawing in parsed JSON: a feature collection, a list of features, one, or a geometry."""
    sketch = Sketch(source)
    with reading(source, "the list of features"):
        is_collection = isinstance(content, dict) and content["type"] == "FeatureCollection"
        features = content["features"] if is_collection else content
        features = features if isinstance(features, list) else [features]
        features = [{"geometry": one} if one.get("type") in GEOMETRIES else one for one in features]
        all_properties = [feature.get("properties") or {} for feature in features]
        ours = list(map(_is_marked, all_properties))
        if is_collection and MARK in content and not any(ours):  # Only the whole is marked.
            return Drawing(source, is_prediction=True)
        document: Mapping[str, Any] = {}
        for number, (feature, properties) in enumerate(zip(features, all_properties, strict=True)):
            with reading(source, f"feature {number + 1}"):
                # DSA describes a document in the first of its features.
                if isinstance(properties.get("annotation"), dict):
                    document = properties["annotation"]
                is_map = ours[number] or is_ours(document)
                if is_map and not _is_adopted(properties, document):
                    sketch.skip(MAPPED)
                else:
                    _add_feature(sketch, feature, properties, "" if is_map else _name(document))
    if sketch.skipped.keys() == {MAPPED} and not sketch.shapes:
        return Drawing(source, is_prediction=True)
    return sketch.finished()


def _is_marked(properties: Mapping[str, Any]) -> bool:
    marks = [mark for key in FEATURE_MARKS for mark in properties.get(key) or ()]
    # Before 0.4, QuPath wrote measurements as a list of names and values.
    return any((mark.get("name") if isinstance(mark, dict) else mark) == MARK for mark in marks)


def _is_adopted(*named: Mapping[str, Any]) -> bool:
    return any(folded(_name(one)).startswith(dsa.ADOPTED) for one in named)


def _name(named: Mapping[str, Any]) -> str:
    return tidy(named.get("name"))


def _add_feature(
    sketch: Sketch, feature: Mapping[str, Any], properties: Mapping[str, Any], document_name: str
) -> None:
    kind = properties.get("objectType") or properties.get("object_type")
    kind = kind or OLD_OBJECT_TYPES.get(tidy(feature.get("id")), "annotation")
    label = _label(properties, document_name)
    if kind != "annotation":  # A program found these; they are not a person's votes.
        sketch.skip("TMA core" if kind == "tmaCore" else "detection")
    elif "arrowhead" in (properties.get("metadata") or ()):
        sketch.skip("arrow")
    elif properties.get("type") in ("circle", "ellipse") and _is_box(feature["geometry"]):
        sketch.add(label, _oval_in(as_points(feature["geometry"]["coordinates"][0])))
    else:
        _add_geometry(sketch, feature["geometry"], label)


def _is_box(geometry: Mapping[str, Any]) -> bool:
    return bool(geometry["type"] == "Polygon" and len(geometry["coordinates"][0]) == 5)


def _oval_in(box: Points) -> Points:
    """DSA exports a circle or an ellipse as the box around it."""
    (across, down), center = box[1] - box[0], box[:4].mean(axis=0).tolist()
    size = math.dist(box[0], box[1]), math.dist(box[1], box[2])
    return box_points(center, size, math.atan2(down, across), oval=True)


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
            elif kind == "LineString":
                sketch.add_line(label, as_points(part))
            elif kind == "Point":
                sketch.add_points(label, as_points([part] if part else []))
            else:
                sketch.skip(kind)


def _label(properties: Mapping[str, Any], document_name: str) -> Label:
    """QuPath's classification or, failing that, the class as DSA has it."""
    given = properties.get("classification") or {}
    given = given if isinstance(given, dict) else {"name": given}
    name = tidy(given.get("name") or ": ".join(given.get("names", ())))
    if not name:
        label = dsa.label_of(properties, document_name)
        return label if label.name else Label(_name(properties), is_class=False)
    color = given.get("color", given.get("colorRGB"))
    if isinstance(color, int):
        color = f"#{color & 0xFFFFFF:06x}"
    elif isinstance(color, list):
        color = f"rgb{tuple(color[:3])}"
    return Label(BUILT_IN_CLASSES.get(name, name), hex_color(tidy(color)))


FORMAT = Format(
    "GeoJSON",
    dsa.FORMAT.suffixes,
    parse_json,
    lambda content, source: [read_geojson(content, source.name)],
    is_geojson,
)
