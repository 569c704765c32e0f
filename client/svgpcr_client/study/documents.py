"""What a listing tells of a document before its elements are read, and what is kept afterwards."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import shapely
from numpy.typing import NDArray

from svgpcr.annotations.formats.dsa import ADOPTED
from svgpcr.annotations.layers import is_ours
from svgpcr.annotations.shapes import Drawing
from svgpcr.annotations.text import folded
from svgpcr.grid import Box
from svgpcr_client.conventions.marks import layer_mark
from svgpcr_client.rest.documents import saved_after
from svgpcr_client.rest.server import Record

POSTING_TIME = timedelta(seconds=3)
"""A private layer is made and then filled. One that was saved later was saved by a person."""


@dataclass(frozen=True)
class Source:
    """Where a drawing is stored, and roughly where its shapes lie."""

    document_id: str
    item_id: str
    annotator: str
    bounds: NDArray[np.float64]
    """(shape, left top right bottom) in base pixels."""

    @classmethod
    def of(cls, document: Record, drawing: Drawing) -> "Source":
        bounds = shapely.bounds([shape.geometry for shape in drawing.shapes]).reshape(-1, 4)
        return cls(document["_id"], document["itemId"], drawing.annotator, bounds)

    def reaches(self, box: Box) -> bool:
        left, top, right, bottom = self.bounds.T
        across = (left <= box.right) & (right >= box.left)
        return bool((across & (top <= box.bottom) & (bottom >= box.top)).any())


def has_ungrouped(document: Record) -> bool:
    if (elements := document["annotation"].get("elements")) is not None:
        return not all(element.get("group") for element in elements)
    return not all(document.get("groups", [None]))


def is_worth_reading(listed: Record) -> bool:
    """A person's document, or a map of ours that someone may have adopted or drawn on.

    The other layers are not fetched, since a map can be large.
    """
    body, mark = listed["annotation"], layer_mark(listed)
    if not is_ours(listed) or "annotator" in body["attributes"]:
        return True
    if folded(body["name"]).startswith(ADOPTED):
        return True
    # Deleting an entry of a review queue is no correction.
    return mark.get("kind") != "review" and may_be_edited(listed)


def may_be_edited(listed: Record) -> bool:
    """Whether someone may have saved a layer of ours since it was posted."""
    count = listed.get("_elementCount")
    has_grown = count is not None and count != layer_mark(listed).get("element_count", count)
    return has_grown or saved_after(listed) > POSTING_TIME
