"""The review queue's layers. Deleting an entry in the viewer dismisses it for later queues too.

A layer's mark lists the entries that it was posted with, so those that are missing were deleted.
It carries earlier dismissals along, and deleting the whole layer forgets them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import astuple
from typing import Protocol

from svgpcr.annotations.layers import Document, body_of, marked_document
from svgpcr.annotations.text import folded
from svgpcr.grid import Box
from svgpcr_client.conventions.marks import layer_mark
from svgpcr_client.rest.server import Record


class Doubt(Protocol):
    """A square in which a person's drawing is likely wrong."""

    @property
    def annotator(self) -> str: ...

    @property
    def drawn_as(self) -> str: ...

    @property
    def box(self) -> Box: ...


def review_layer(
    name: str, entries: Sequence[tuple[Doubt, Record]], dismissed: Sequence[Record]
) -> Document:
    """`entries` pairs each doubt with its rectangle."""
    noted = [
        {"annotator": one.annotator, "drawn_as": one.drawn_as, "box": astuple(one.box)}
        | {"element": _outline(element)}
        for one, element in entries
    ]
    notes = {"kind": "review", "region": None, "entries": noted, "dismissed": list(dismissed)}
    return marked_document(name, [element for _, element in entries], notes)


def dismissed_in(layer: Record) -> list[Record]:
    mark = layer_mark(layer)
    left = {_caption(element) for element in body_of(layer)["elements"]}
    deleted = [entry for entry in mark.get("entries", ()) if entry["element"][0] not in left]
    return [*mark.get("dismissed", ()), *deleted]


def is_dismissed(doubt: Doubt, dismissed: Iterable[Record]) -> bool:
    """Another model may point at the square next to it, for the same mistake."""
    near = doubt.box.grown(max(doubt.box.shape))
    return any(
        folded(entry["annotator"]) == folded(doubt.annotator)
        and folded(entry["drawn_as"]) == folded(doubt.drawn_as)
        and not (near & Box(*entry["box"])).is_empty
        for entry in dismissed
    )


def has_only_lost_entries(layer: Record) -> bool:
    """Whether this is a queue in which nothing was added, moved or relabelled."""
    posted = [entry["element"] for entry in layer_mark(layer).get("entries", ())]
    return bool(posted) and all(_outline(one) in posted for one in body_of(layer)["elements"])


def _caption(element: Record) -> object:
    return (element.get("label") or {}).get("value")


def _outline(element: Record) -> list[object]:
    return [_caption(element), *map(element.get, ("group", "center", "width", "height"))]
