"""The same polygons in every format, written as each program writes them.

`shapes` is a list of (class, polygon) throughout.
"""

import json
from io import BytesIO
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import shapely
from PIL import Image
from shapely.geometry import mapping


def polyline(points, group=None, closed=True, holes=(), **more):
    element = {"type": "polyline", "closed": closed, "points": [[x, y, 0] for x, y in points]}
    if holes:
        element["holes"] = [[[x, y, 0] for x, y in hole] for hole in holes]
    return element | ({"group": group} if group else {}) | more


def corners(left, top, side):
    return [(left, top), (left + side, top), (left + side, top + side), (left, top + side)]


def box(left, top, side):
    return shapely.Polygon(corners(left, top, side))


def square(group, left, top, side, **more):
    return polyline(corners(left, top, side), group, **more)


def document(*elements, name="Annotation 2026-03-01 10:15", **more):
    return {"name": name, "elements": list(elements), **more}


def exported(body, creator, **more):
    return {
        "_id": "5d63",
        "_modelType": "annotation",
        "creatorId": creator,
        "annotation": body,
    } | more


def dsa(shapes):
    elements = [
        polyline(shape.exterior.coords[:-1], name, holes=[ring.coords for ring in shape.interiors])
        for name, shape in shapes
    ]
    return json.dumps(document(*elements)).encode()


def qupath(shapes):
    features = [
        {
            "type": "Feature",
            "geometry": mapping(shape),
            "properties": {
                "objectType": "annotation",
                "classification": {"name": name, "color": [200, 0, 0]},
            },
        }
        for name, shape in shapes
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()


def old_qupath(shapes):
    features = [
        {
            "type": "Feature",
            "id": "PathAnnotationObject",
            "geometry": mapping(shapely.MultiPolygon(members)),
            "properties": {"classification": {"name": name, "colorRGB": -3670016}},
        }
        for name, members in _by_class(shapes).items()
    ]
    return json.dumps(features).encode()


def aperio(shapes):
    root = Element("Annotations", MicronsPerPixel="0.25")
    for number, (name, shape) in enumerate(shapes, 1):
        layer = SubElement(root, "Annotation", Id=str(number), Name=name, LineColor="200")
        regions = SubElement(layer, "Regions")
        for ring in (shape.exterior, *shape.interiors):
            negative = "1" if ring in list(shape.interiors) else "0"
            region = SubElement(regions, "Region", Type="0", Text="", NegativeROA=negative)
            vertices = SubElement(region, "Vertices")
            for x, y in ring.coords:
                SubElement(vertices, "Vertex", X=str(x), Y=str(y), Z="0")
    return tostring(root, "utf-8")


def asap(shapes):
    """ASAP has no holes, so a polygon that has any is written as triangles."""
    root = Element("ASAP_Annotations")
    annotations = SubElement(root, "Annotations")
    for name, shape in shapes:
        parts = shapely.constrained_delaunay_triangles(shape).geoms if shape.interiors else [shape]
        for part in parts:
            annotation = SubElement(
                annotations, "Annotation", Type="Polygon", PartOfGroup=name, Color="#C80000"
            )
            coordinates = SubElement(annotation, "Coordinates")
            for order, (x, y) in enumerate(part.exterior.coords[:-1]):
                SubElement(coordinates, "Coordinate", Order=str(order), X=str(x), Y=str(y))
    return tostring(root, "utf-8")


def halo(shapes):
    root = Element("Annotations")
    for name, shape in shapes:
        layer = SubElement(root, "Annotation", LineColor="200", Name=name, Visible="True")
        regions = SubElement(layer, "Regions")
        for number, ring in enumerate((shape.exterior, *shape.interiors)):
            kind = {"Type": "Polygon", "HasEndcaps": "0", "NegativeROA": str(int(number > 0))}
            vertices = SubElement(SubElement(regions, "Region", kind), "Vertices")
            for x, y in ring.coords:
                SubElement(vertices, "V", X=str(x), Y=str(y))
    return tostring(root, "utf-8")


def ndpa(*views):
    """Each view is a title, a type and the XML inside its annotation."""
    states = "".join(
        f'<ndpviewstate id="1"><title>{title}</title><coordformat>nanometers</coordformat>'
        f'<x>5</x><y>5</y><annotation type="{kind}" color="#000000">{inner}</annotation>'
        "</ndpviewstate>\r\n"
        for title, kind, inner in views
    )
    head = '<?xml version="1.0" encoding="utf-8" standalone="yes"?>\r\n'
    return f"{head}<annotations>{states}</annotations>".encode()


def freehand(points_nm, closed=1):
    points = "".join(f"<point><x>{x}</x><y>{y}</y></point>" for x, y in points_nm)
    return f"<closed>{closed}</closed><pointlist>{points}</pointlist>"


def image(values, mode=None, kind="PNG"):
    picture, content = Image.fromarray(np.asarray(values)), BytesIO()
    (picture.convert(mode) if mode else picture).save(content, kind)
    return content.getvalue()


def _by_class(shapes):
    return {name: [shape for other, shape in shapes if other == name] for name, _ in shapes}


OUTLINE_FORMATS = {
    "dsa": (".json", dsa),
    "qupath": (".geojson", qupath),
    "old qupath": (".json", old_qupath),
    "aperio": (".xml", aperio),
    "asap": (".xml", asap),
    "halo": (".annotations", halo),
    "halo as xml": (".xml", halo),
}
