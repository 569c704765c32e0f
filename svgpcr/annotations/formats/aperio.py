"""The XML of Aperio ImageScope: layers of regions, some of which are negative."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.formats.format import Format, Source
from svgpcr.annotations.formats.syntax import parse_xml, vertices
from svgpcr.annotations.geometry import Points, box_points, enclosed, overlapping_pairs, polygonal
from svgpcr.annotations.shapes import Drawing, Label, Shape, Sketch, reading
from svgpcr.annotations.strokes import is_polygon, joined
from svgpcr.annotations.text import hex_color, tidy

AUTOMATIC_NAME = re.compile(r"((layer|annotation group) \d+)?", re.IGNORECASE)
TOOLS = {"1": "rectangle", "2": "ellipse", "3": "arrow", "4": "ruler", "5": "point"}
"""By a region's type. Any other is the pen."""


def read_layers(
    root: Element, source: Source, vertex_tag: str, tools: Mapping[str, str]
) -> list[Drawing]:
    sketch = Sketch(source.name)
    for number, layer in enumerate(root.iterfind("Annotation"), 1):
        with reading(source.name, f"layer {number}"):
            _add_layer(sketch, layer, vertex_tag, tools)
    return [sketch.finished()]


def _add_layer(sketch: Sketch, layer: Element, vertex_tag: str, tools: Mapping[str, str]) -> None:
    first, negatives = len(sketch.shapes), []
    strokes: dict[Label, list[Points]] = defaultdict(list)
    for region in layer.iter("Region"):
        tool, label = tools.get(region.get("Type", "").lower(), "pen"), _label(layer, region)
        points = vertices(region.iter(vertex_tag))
        if len(points) == 2 and tool in ("rectangle", "ellipse"):  # Opposite corners of its box.
            center, size = points.mean(axis=0).tolist(), np.ptp(points, axis=0).tolist()
            points = box_points(center, size, oval=tool == "ellipse")
        if tool in ("arrow", "ruler"):
            sketch.skip(tool)
        elif tool == "point":
            sketch.add_points(label, points)
        elif region.get("NegativeROA", "").lower() in ("1", "true"):
            negatives.append(points)
        elif tool == "pen":
            strokes[label].append(points)
        else:
            sketch.add(label, points)
    for label, lines in strokes.items():
        for line in joined(lines):  # The file does not say which lines are closed.
            (sketch.add if is_polygon(line) else sketch.add_line)(label, line)
    if negatives:
        holes = [enclosed(line)[0] for line in joined(negatives)]
        sketch.shapes[first:] = _without(sketch.shapes[first:], holes)


def _without(shapes: list[Shape], negatives: list[BaseGeometry]) -> list[Shape]:
    """A negative region cuts its own layer's areas, except for islands that lie inside it."""
    geometries = np.array([*(shape.geometry for shape in shapes), *negatives], dtype=object)
    cuts: list[list[BaseGeometry]] = [[] for _ in shapes]
    for cut, negative in overlapping_pairs(geometries).T.tolist():
        if cut < len(shapes) <= negative and not geometries[cut].within(geometries[negative]):
            cuts[cut].append(geometries[negative])
    return [
        shape
        if shape.is_mark
        else Shape(shape.label, polygonal(shape.geometry.difference(shapely.union_all(holes))))
        for shape, holes in zip(shapes, cuts, strict=True)
    ]


def _label(layer: Element, region: Element) -> Label:
    """Labs keep the class in the layer's name, the region's text, or an attribute of either."""
    names = [layer.get("Name"), region.get("Text")]
    for attribute in (*region.iterfind("Attributes/*"), *layer.iterfind("Attributes/*")):
        title = attribute.get("Name", "")
        is_title_automatic = title == "Description" or title.isdigit()
        names += [attribute.get("Value"), "" if is_title_automatic else title]
    packed = layer.get("LineColor", "")
    blue_first = (int(packed) & 0xFFFFFF).to_bytes(3, "little") if packed.isdecimal() else b""
    color = hex_color(f"#{blue_first.hex()}")
    for name in map(tidy, names):
        if not AUTOMATIC_NAME.fullmatch(name):
            return Label(name, color)
    return Label(tidy(names[0]) or tidy(f"Layer {layer.get('Id', 1)}"), color, is_class=False)


FORMAT = Format(
    "Aperio",
    (".xml",),
    parse_xml,
    partial(read_layers, vertex_tag="Vertex", tools=TOOLS),
    lambda root: root.tag == "Annotations",
)
