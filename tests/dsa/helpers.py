"""Looking at the archive as one of its users."""

import shapely

SLIDE = "slide-1"
MAPPED = "The map is on the slide"


def shapes_of(document):
    shapes = {}
    for element in document["elements"]:
        polygon = shapely.force_2d(shapely.Polygon(element["points"], element.get("holes")))
        shapes.setdefault(element["group"], []).append(polygon)
    return {name: shapely.union_all(polygons) for name, polygons in shapes.items()}


def layers_on(slide_id, person):
    listed = person.client.get("annotation", {"itemId": slide_id, "limit": 0, "sort": "_id"})
    return [one["_id"] for one in listed if "svgpcr" in one["annotation"].get("attributes", {})]


def document_of(layer_id, person):
    return person.client.get(f"annotation/{layer_id}")["annotation"]


def last_job(person):
    """With its log."""
    return person.client.get(f"job/{person.client.get('job', {'limit': 1})[0]['_id']}")
