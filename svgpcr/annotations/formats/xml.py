"""The XML of Aperio ImageScope and of ASAP."""

import re
from collections.abc import Iterable
from io import BytesIO
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import shapely
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations import limits
from svgpcr.annotations.geometry import (
    Points,
    as_points,
    box_points,
    enclosed,
    overlapping_pairs,
    polygonal,
)
from svgpcr.annotations.shapes import Drawing, Label, Shape, Sketch, reading
from svgpcr.annotations.text import hex_color, tidy
from svgpcr.errors import AnnotationError

AUTOMATIC_NAME = re.compile(r"((layer|annotation group) \d+)?", re.IGNORECASE)
APERIO_ELLIPSE = "2"
APERIO_MARKS = {"3": "arrow", "4": "ruler", "5": "point"}
ASAP_AREAS = ("polygon", "rectangle", "spline")
ASAP_MARKS = {"dot": "point", "pointset": "point", "measurement": "ruler"}


def read_xml(content: bytes, source: str) -> Drawing:
    root, sketch = _parse(content, source), Sketch(source)
    if root.tag == "ASAP_Annotations":
        _add_asap(sketch, root)
    elif root.tag == "Annotations":
        for number, layer in enumerate(root.iterfind("Annotation"), 1):
            with reading(source, f"layer {number}"):
                _add_aperio_layer(sketch, layer)
    else:
        raise AnnotationError(
            f"{source} is neither Aperio nor ASAP XML: it starts with <{tidy(root.tag)}>. "
            "Export it in one of those formats, or as GeoJSON."
        )
    return sketch.finished()


def _parse(content: bytes, source: str) -> Element:
    depth = 0
    try:
        for event, element in iterparse(BytesIO(content), ("start", "end")):  # noqa: B007
            depth += 1 if event == "start" else -1
            if depth > limits.NESTING:
                raise ValueError(f"it is nested more than the limit of {limits.NESTING} deep")
    except DefusedXmlException as error:
        raise AnnotationError(
            f"{source} declares XML entities, which are never expanded. Remove its DOCTYPE."
        ) from error
    except (ParseError, LookupError, ValueError) as error:
        raise AnnotationError(
            f"{source} cannot be read as XML ({tidy(str(error))}). Export it again."
        ) from error
    root: Element = element  # The last to end.
    return root


def _points(vertices: Iterable[Element]) -> Points:
    # Both programs write a decimal comma where the computer's language has one.
    return as_points(
        [[float(vertex.attrib[axis].replace(",", ".")) for axis in "XY"] for vertex in vertices]
    )


def _add_asap(sketch: Sketch, root: Element) -> None:
    colors = {group.get("Name"): group.get("Color") for group in root.iter("Group")}
    for number, annotation in enumerate(root.iter("Annotation"), 1):
        kind, group = annotation.get("Type", "").lower(), annotation.get("PartOfGroup", "None")
        if kind not in ASAP_AREAS:
            sketch.skip(ASAP_MARKS.get(kind, kind))
            continue
        color = hex_color(tidy(colors.get(group) or annotation.get("Color")))
        is_class = group != "None" and not AUTOMATIC_NAME.fullmatch(group)
        label = Label(tidy(annotation.get("Name") if group == "None" else group), color, is_class)
        with reading(sketch.source, f"annotation {number}"):
            vertices = sorted(annotation.iter("Coordinate"), key=lambda at: int(at.get("Order", 0)))
            sketch.add(label, _points(vertices))


def _add_aperio_layer(sketch: Sketch, layer: Element) -> None:
    first, negatives = len(sketch.shapes), []
    for region in layer.iter("Region"):
        kind, points = region.get("Type", "0"), _points(region.iter("Vertex"))
        if kind in APERIO_MARKS:
            sketch.skip(APERIO_MARKS[kind])
            continue
        if len(points) == 2 and kind in ("1", APERIO_ELLIPSE):  # Opposite corners of its box.
            center, size = points.mean(axis=0).tolist(), np.ptp(points, axis=0).tolist()
            points = box_points(center, size, oval=kind == APERIO_ELLIPSE)
        if region.get("NegativeROA") == "1":
            negatives.append(enclosed(points)[0])
        else:
            sketch.add(_aperio_label(layer, region), points)
    if negatives:
        sketch.shapes[first:] = _without(sketch.shapes[first:], negatives)


def _without(shapes: list[Shape], negatives: list[BaseGeometry]) -> list[Shape]:
    """A negative region cuts its own layer's shapes, except for islands that lie inside it."""
    geometries = np.array([*(shape.geometry for shape in shapes), *negatives], dtype=object)
    cuts: list[list[BaseGeometry]] = [[] for _ in shapes]
    for cut, negative in overlapping_pairs(geometries).T.tolist():
        if cut < len(shapes) <= negative and not geometries[cut].within(geometries[negative]):
            cuts[cut].append(geometries[negative])
    return [
        Shape(shape.label, polygonal(shape.geometry.difference(shapely.union_all(holes))))
        for shape, holes in zip(shapes, cuts, strict=True)
    ]


def _aperio_label(layer: Element, region: Element) -> Label:
    """Labs keep the class in the layer's name, the region's text, or an attribute of either."""
    names = [layer.get("Name"), region.get("Text")]
    for attribute in (*region.iterfind("Attributes/*"), *layer.iterfind("Attributes/*")):
        title = attribute.get("Name", "")
        is_title_automatic = title == "Description" or title.isdigit()
        names += [attribute.get("Value"), "" if is_title_automatic else title]
    packed = layer.get("LineColor", "")
    color = (
        "#" + (int(packed) & 0xFFFFFF).to_bytes(3, "little").hex() if packed.isdecimal() else None
    )
    for name in map(tidy, names):
        if not AUTOMATIC_NAME.fullmatch(name):
            return Label(name, color)
    return Label(tidy(names[0]) or tidy(f"Layer {layer.get('Id', 1)}"), color, is_class=False)
