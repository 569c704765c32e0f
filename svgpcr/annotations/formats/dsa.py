"""Digital Slide Archive's annotation documents. `layers` writes them; this module reads them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from svgpcr.annotations.formats.format import Format
from svgpcr.annotations.formats.syntax import parse_json
from svgpcr.annotations.geometry import as_points, box_points
from svgpcr.annotations.layers import body_of, is_ours, is_untouched
from svgpcr.annotations.shapes import Drawing, Label, Sketch, reading
from svgpcr.annotations.text import folded, hex_color, tidy
from svgpcr.errors import AnnotationError

AUTOMATIC_NAME = re.compile(r"annotation\b[\d\s:/.,()tz+-]*([ap]m)?", re.IGNORECASE)
"""HistomicsUI calls a new document "Annotation" and the time."""
NO_GROUP = "default"
"""HistomicsUI's name for the group of shapes that were given none."""
ADOPTED = "adopted"
"""A person makes a layer of ours hers by correcting it and starting its name with this word."""
CORRECTIONS = "corrections"
"""Starts the name of a document that its author's own maps follow."""


def read_documents(content: Any, source: str) -> list[Drawing]:
    """The drawings in parsed JSON: one document, a list of them, or a server's export."""
    documents = content if isinstance(content, list) else [content]
    drawings = []
    for number, document in enumerate(documents, 1):
        with reading(source, f"document {number}"):
            drawings.append(_read_document(document, source))
    return drawings


def _read_document(document: Mapping[str, Any], source: str) -> Drawing:
    body = body_of(document) if isinstance(document, dict) else {}
    if not isinstance(body.get("elements"), list):
        raise AnnotationError(
            f'{source} is neither GeoJSON nor a DSA annotation with a list of "elements". '
            "Export the annotations again, with their elements."
        )
    query = document.get("_elementQuery") or {}
    if query.get("returned", 0) < query.get("count", 0):
        raise AnnotationError(
            f"{source} holds only {query.get('returned', 0):,} of a document's {query['count']:,} "
            "elements. Export it again, with no limit or region."
        )
    name, editor = tidy(body.get("name")), tidy(document.get("updatedId"))
    creator = (
        tidy(document.get("creatorId")) or editor
    )  # Deleting an account blanks only the first.
    named = tidy((body.get("attributes") or {}).get("annotator"))
    if is_ours(document):
        is_corrected = not is_untouched(document)
        if not (is_corrected and (named or folded(name).startswith(ADOPTED))):
            return Drawing(source, is_prediction=True, is_corrected=is_corrected)
        # It was stored by whoever ran the job, who need not be the one who adopted it.
        creator, name = editor or creator, ""
    sketch, holds_corrections = Sketch(source), folded(name).startswith(CORRECTIONS)
    for number, element in enumerate(body["elements"], 1):
        with reading(source, f"element {number} of {name!r}"):
            _add_element(sketch, element, "" if holds_corrections else name)
    drawing = sketch.finished(creator=creator or None, named=named or None)
    return replace(drawing, holds_corrections=holds_corrections)


def _add_element(sketch: Sketch, element: Mapping[str, Any], document_name: str) -> None:
    kind, label = folded(tidy(element["type"])), label_of(element, document_name)
    if kind == "polyline":
        points = as_points(element["points"])
        if element.get("closed") in (True, "true"):
            sketch.add(label, points, [as_points(hole) for hole in element.get("holes") or ()])
        else:
            sketch.add_line(label, points)
    elif kind == "point":
        sketch.add_points(label, as_points([element["center"]]))
    elif kind == "circle":
        diameter = 2 * float(element["radius"])
        sketch.add(label, box_points(element["center"], (diameter, diameter), oval=True))
    elif kind in ("rectangle", "rectanglegrid", "ellipse"):
        size, rotation = (element["width"], element["height"]), float(element.get("rotation") or 0)
        sketch.add(label, box_points(element["center"], size, rotation, oval=kind == "ellipse"))
    else:
        sketch.skip(kind)


def label_of(element: Mapping[str, Any], document_name: str) -> Label:
    colors = (hex_color(tidy(element.get(key))) for key in ("lineColor", "fillColor"))
    # Black is HistomicsUI's default, and nobody's choice.
    color = next((color for color in colors if color not in (None, "#000000")), None)
    caption = element.get("label")
    caption = caption.get("value") if isinstance(caption, dict) else caption
    group = tidy(element.get("group"))
    if name := ("" if group == NO_GROUP else group) or tidy(caption):
        return Label(name, color)
    is_chosen = bool(document_name) and not AUTOMATIC_NAME.fullmatch(document_name)
    return Label(document_name, color, is_class=is_chosen)


FORMAT = Format(
    "DSA",
    (".json", ".anot", ".geojson"),
    parse_json,
    lambda content, source: read_documents(content, source.name),
)
