"""Private layers on a server without our plugin, where a document cannot keep a secret.

There, whoever reads a slide can get the groups, boxes and attributes of every document on it: by
plotting them, or by copying the slide. So the document holds only a pointer to a picture, and the
picture and the real document lie in the user's private folder.
"""

import io
import json

import numpy as np
import shapely
from PIL import Image, ImageColor, ImageDraw

from svgpcr.annotations.layers import FILL_OPACITY, Document, body_of, marked_document
from svgpcr.grid import Bounds
from svgpcr_client.conventions.marks import layer_mark
from svgpcr_client.rest.documents import whole_document
from svgpcr_client.rest.items import ensure_large_image, upload
from svgpcr_client.rest.server import Record, Server
from svgpcr_client.results.storage import ResultFolder

LARGEST_PX = 4096
"""The side of the largest PNG that a server shows without converting it."""
HARMLESS_NOTES = ("kind", "region", "as", "request")
"""What was asked for, and nothing of the answer."""
HIDDEN = "hidden"
"""The note with the id of the file that holds the real document."""


def as_picture(document: Document, private: ResultFolder, slide: Record, layer_id: str) -> Document:
    """A stand-in for `document` that looks the same to its owner."""
    server, mark = private.server, layer_mark(document)
    if mark.get("region"):
        left, top, right, bottom = shapely.from_wkt(str(mark["region"])).bounds
    else:
        size = server.get(f"item/{slide['_id']}/tiles")
        left, top, right, bottom = 0, 0, size["sizeX"], size["sizeY"]
    scale = max(1, max(right - left, bottom - top) / LARGEST_PX)
    png = io.BytesIO()
    _painted(document, (left, top, right, bottom), scale).save(png, "PNG", compress_level=1)

    item = private.new_item(f"Picture of {slide['name']}", kind="pixelmap", layer=layer_id)
    ensure_large_image(server, item, upload(server, item, "picture.png", png))
    real = upload(server, item, "layer.json", io.BytesIO(json.dumps(document).encode()))
    element = overlay(item, left, top, scale) | {"type": "image", "hasAlpha": True}
    notes = {key: mark[key] for key in HARMLESS_NOTES if key in mark} | {HIDDEN: real["_id"]}
    shown = {"display": document["display"]} if "display" in document else {}
    return marked_document(document["name"], [element], notes) | shown


def readable_layer(server: Server, layer_id: str) -> Record | None:
    """A layer with its elements and all of its notes, also where a picture stands in for it."""
    layer = whole_document(server, layer_id)
    if layer and (file_id := layer_mark(layer).get(HIDDEN)):
        if not server.find(f"file/{file_id}"):  # It came with someone else's copy of the slide.
            return None
        real = json.loads(server.download(f"file/{file_id}/download"))
        return layer | {"annotation": real | {"name": body_of(layer)["name"]}}
    return layer


def overlay(item: Record, left: float, top: float, scale: float) -> Record:
    """The part of an element that lays an image item on a slide, at `scale` base pixels a pixel."""
    # The viewer adds the offsets before it applies the matrix.
    matrix = [[scale, 0], [0, scale]]
    transform = {"xoffset": left / scale, "yoffset": top / scale, "matrix": matrix}
    return {"girderId": item["_id"], "transform": transform}


def _painted(document: Document, bounds: Bounds, scale: float) -> Image.Image:
    """Our layers hold closed polylines, and labelled upright rectangles."""
    origin = np.array(bounds[:2])
    width, height = np.ceil((bounds[2:] - origin) / scale).clip(1, LARGEST_PX).astype(int).tolist()
    picture = Image.new("RGBA", (width, height))
    pen = ImageDraw.Draw(picture)

    def placed(points: object) -> list[float]:
        return list(((np.asarray(points)[:, :2] - origin) / scale - 0.5).round().ravel())

    elements = document["elements"]
    polylines = [(placed(one["points"]), one) for one in elements if one["type"] == "polyline"]
    # The widest first, so that clearing a hole clears nothing that lies in it.
    for ring, one in sorted(polylines, key=lambda pair: -np.ptp(pair[0][::2])):
        color = ImageColor.getrgb(one["lineColor"])[:3]
        pen.polygon(ring, fill=(*color, round(255 * FILL_OPACITY)), outline=color)
        for hole in one.get("holes", ()):
            pen.polygon(placed(hole), fill=(0, 0, 0, 0), outline=color)
    for one in (one for one in elements if one["type"] == "rectangle"):
        center, half = np.array(one["center"][:2]), np.array([one["width"], one["height"]]) / 2
        corners = placed([center - half, center + half])
        pen.rectangle(corners, outline=one["lineColor"], width=2)
        pen.text((corners[0], corners[3] + 2), one["label"]["value"], fill=one["lineColor"])
    return picture
