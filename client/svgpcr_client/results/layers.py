"""Putting layers on a slide: all or none, private unless shared, and in place of earlier ones."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from svgpcr.annotations.layers import Document, body_of, is_untouched
from svgpcr.errors import ServerError
from svgpcr_client.conventions.marks import MARK
from svgpcr_client.conventions.marks import layer_mark as layer_mark
from svgpcr_client.rest.documents import add_document, own_documents_on, whole_document
from svgpcr_client.rest.server import NoRouteError, Record, RefusedError, Server
from svgpcr_client.results.pictures import as_picture
from svgpcr_client.results.replacing import delete_if_untouched, remove_earlier
from svgpcr_client.results.storage import DRAFT, ResultFolder


@dataclass(frozen=True)
class Layer:
    document: Document
    privately: Callable[[str], Document] | None = None
    """Given the layer's id, makes better elements that only its owner could view."""


def require_annotating(server: Server, item: Record) -> None:
    if not server.get(f"annotation/folder/{item['folderId']}/create"):
        raise ServerError(
            f"You may not add annotations to {item['name']}. Ask its folder's owner for the "
            "'Create annotations' permission."
        )


def post_layers(
    private: ResultFolder,
    item: Record,
    layers: Sequence[Layer],
    share: bool = False,
    replaced_kinds: Sequence[str] = (),
    **notes: object,
) -> list[str]:
    """Stores and reads back every layer, and returns their ids. A failure takes them all back.

    Only then do the earlier layers go that these replace, and all of `replaced_kinds`.
    `notes` are added to each layer's mark.
    """
    server, posting = private.server, uuid.uuid4().hex
    notes |= {"posting": posting, "shared": share}
    seen_by_others = None
    with suppress(NoRouteError):  # Only our plugin answers, and only if it guards private layers.
        seen_by_others = server.find(f"svgpcr/item/{item['_id']}/shared")
    posted: list[Record] = []
    try:
        if share:
            documents = [_noted(layer.document, notes) for layer in layers]
            posted = [add_document(server, item["_id"], document) for document in documents]
        elif layers:
            posted = _post_privately(private, item, layers, notes, seen_by_others is not None)
        for one in posted:
            _read_back(server, one, item)
    except BaseException:
        with suppress(ServerError):
            _take_back(private, item, posting, posted)
        raise
    try:
        remove_earlier(private, item, posted, share, replaced_kinds, seen_by_others or ())
    except ServerError as error:
        raise ServerError(f"The new layers are stored, but earlier ones remain: {error}") from None
    return [one["_id"] for one in posted]


def _post_privately(
    private: ResultFolder, item: Record, layers: Sequence[Layer], notes: Record, is_guarded: bool
) -> list[Record]:
    """A document gets its folder's readers for good, and a job may not change them.

    So each starts empty in the private folder. One request, safe to repeat, fills and moves it.
    """
    server, posted = private.server, []
    scratch = private.new_item("Layers being posted", kind=DRAFT)
    try:
        for number, layer in enumerate(layers):
            empty = {"name": str(number), "attributes": {MARK: notes}, "elements": []}
            layer_id = add_document(server, scratch["_id"], empty)["_id"]
            document = layer.document
            if not is_guarded:
                document = as_picture(_noted(document, notes), private, item, layer_id)
            elif layer.privately:
                document = layer.privately(layer_id)
            document = _noted(document, notes)
            posted.append(server.put(f"annotation/{layer_id}", document, itemId=item["_id"]))
    except RefusedError as refusal:
        raise ServerError(f"A layer for {item['name']} was not stored: {refusal}") from None
    finally:
        private.discard(scratch)
    return posted


def _noted(document: Document, notes: Record) -> Document:
    """The mark repeats what a person could change, so that a change shows."""
    as_posted = {
        "name": document["name"],
        "description": document.get("description", ""),
        "element_count": len(document["elements"]),
    }
    return document | {"attributes": {MARK: layer_mark(document) | notes | as_posted}}


def _read_back(server: Server, posted: Record, item: Record) -> None:
    stored = whole_document(server, posted["_id"])
    if not stored or stored["itemId"] != item["_id"] or not is_untouched(stored):
        raise ServerError(
            f"The server did not keep {body_of(posted)['name']!r} as it was sent. "
            "Run again, and tell its admin if this recurs."
        )


def _take_back(private: ResultFolder, item: Record, posting: str, posted: Sequence[Record]) -> None:
    """A version that we wrote is untouched, even if it cannot be read to check."""
    server, versions = private.server, {one["_version"] for one in posted}
    for one in own_documents_on(server, item["_id"]):
        if one["_version"] in versions:
            server.delete(f"annotation/{one['_id']}")
        elif layer_mark(one).get("posting") == posting:
            delete_if_untouched(server, one)
    private.discard_orphaned_pixelmaps()
