"""Writing DSA documents, and knowing our own again."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson
from PIL import ImageColor
from shapely import Polygon
from shapely.geometry.base import BaseGeometry

from svgpcr import __version__
from svgpcr.annotations.bulk import collector_paused
from svgpcr.annotations.geometry import polygons_of, rings_of

Document = dict[str, Any]

MARK = "svgpcr"
"""The key, in a document's attributes, under which our layers describe themselves."""
NOTICE = "research use only"
FILL_OPACITY = 0.3


@collector_paused()
def layer_document(
    name: str,
    polygons: Mapping[str, Sequence[Polygon]],
    colors: Mapping[str, str],
    attributes: Mapping[str, Any],
) -> Document:
    """One of our layers: closed polylines in base pixels, grouped by class."""
    return marked_document(name, _polylines(polygons, colors), attributes)


def layer_json(
    name: str,
    polygons: Mapping[str, Sequence[Polygon]],
    colors: Mapping[str, str],
    attributes: Mapping[str, Any],
) -> bytes:
    """`layer_document` as UTF-8, several times as fast, since no point becomes a list."""
    document = _marked(name, _polylines(polygons, colors), attributes)
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)


def marked_document(
    name: str, elements: Sequence[Mapping[str, Any]], attributes: Mapping[str, Any]
) -> Document:
    """One of our layers, of any elements, with a hash that shows whether anyone edits them."""
    return _marked(name, elements, attributes) | {"elements": list(map(_listed, elements))}


def _marked(
    name: str, elements: Sequence[Mapping[str, Any]], attributes: Mapping[str, Any]
) -> Document:
    mark = {**attributes, "version": __version__, "use": NOTICE, "elements_hash": _hash(elements)}
    return {"name": name, "attributes": {MARK: mark}, "elements": elements}


def drawing_document(
    name: str,
    geometries: Mapping[str, BaseGeometry],
    colors: Mapping[str, str],
    annotator: str | None = None,
) -> Document:
    """A person's drawing, which votes."""
    polygons = {group: list(polygons_of(geometry)) for group, geometry in geometries.items()}
    return {
        "name": name,
        "attributes": {"annotator": annotator} if annotator else {},
        "elements": list(map(_listed, _polylines(polygons, colors))),
    }


def body_of(document: Mapping[str, Any]) -> Mapping[str, Any]:
    """The name, attributes and elements, which a server wraps in a record of its own."""
    body: Mapping[str, Any] = document.get("annotation", document)
    return body


def is_ours(document: Mapping[str, Any]) -> bool:
    return MARK in (body_of(document).get("attributes") or {})


def is_untouched(document: Mapping[str, Any]) -> bool:
    """Whether this is our layer, with its elements as we wrote them."""
    body = body_of(document)
    try:
        return bool(body["attributes"][MARK]["elements_hash"] == _hash(body["elements"]))
    except (LookupError, TypeError, ValueError):  # Not as we would have written it.
        return False


def _polylines(
    polygons: Mapping[str, Sequence[Polygon]], colors: Mapping[str, str]
) -> list[dict[str, Any]]:
    """Elements whose points are still arrays, which hash many times faster than lists."""
    elements = []
    for group, members in polygons.items():
        rgb = ",".join(map(str, ImageColor.getrgb(colors.get(group, "black"))))
        style = {
            "type": "polyline",
            "closed": True,
            "group": group,
            "lineColor": f"rgb({rgb})",
            "fillColor": f"rgba({rgb},{FILL_OPACITY})",
            "lineWidth": 1,
        }
        for shell, *holes in rings_of(members, with_z=True):
            element = {**style, "label": {"value": group}, "points": shell[:-1]}
            elements.append(
                element | {"holes": [hole[:-1] for hole in holes]} if holes else element
            )
    return elements


def _listed(element: Mapping[str, Any]) -> dict[str, Any]:
    listed = dict(element)
    if "points" in element:
        listed["points"] = np.asarray(element["points"]).tolist()
    if "holes" in element:
        listed["holes"] = [np.asarray(hole).tolist() for hole in element["holes"]]
    return listed


def _hash(elements: Sequence[Mapping[str, Any]]) -> str:
    """Blind to what a server changes: it adds ids, reorders, and may write 1.0 as 1."""
    digests, last_style, style_text = [], None, b""
    for element in elements:
        style = {key: element[key] for key in element if key not in ("id", "points", "holes")}
        if "categories" in style:  # Merely showing a pixelmap restyles and renumbers them.
            labels = [category["label"] for category in style.pop("categories")]
            style["values"] = [labels[index] for index in style["values"]]
        if style != last_style:  # A class's elements come together, and share one.
            same_numbers = json.loads(json.dumps(style), parse_int=float)
            last_style, style_text = style, json.dumps(same_numbers, sort_keys=True).encode()
        digest = hashlib.sha256(style_text)
        for ring in (element.get("points", ()), *element.get("holes", ())):
            digest.update(b"|" + (np.asarray(ring, np.float64) + 0.0).tobytes())  # -0.0 becomes 0.0
        digests.append(digest.digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()
