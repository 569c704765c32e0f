"""Putting layers on a slide: all or none, private unless shared, and in place of earlier ones."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from svgpcr.annotations.layers import MARK, Document, body_of, is_untouched
from svgpcr.errors import ServerError
from svgpcr_client.clean import orphaned_pixelmaps
from svgpcr_client.rest.documents import add_document, own_documents_on, whole_document
from svgpcr_client.rest.server import Record, RefusedError, Server
from svgpcr_client.results.storage import DRAFT, Shelf


@dataclass(frozen=True)
class Layer:
    document: Document
    privately: Callable[[str], Document] | None = None
    """Given the layer's id, makes a better document that only its owner could view."""


def layer_mark(document: Record) -> Record:
    """What we noted in a layer's attributes; empty for a person's document."""
    mark = (body_of(document).get("attributes") or {}).get(MARK)
    return mark if isinstance(mark, dict) else {}


def require_annotating(server: Server, item: Record) -> None:
    if not server.get(f"annotation/folder/{item['folderId']}/create"):
        raise ServerError(
            f"You may not add annotations to {item['name']}. Ask its folder's owner for the "
            "'Create annotations' permission."
        )


def post_layers(
    private: Shelf,
    item: Record,
    layers: Sequence[Layer],
    share: bool = False,
    replaced_kinds: Sequence[str] = (),
    **notes: str,
) -> list[str]:
    """Stores and reads back every layer, and returns their ids. A failure takes them all back.

    Only then do the user's earlier, untouched layers go: those of the same kind, region and
    annotator, and all of `replaced_kinds`. `notes` are added to each layer's attributes.
    """
    server, notes = private.server, notes | {"posting": uuid.uuid4().hex}
    posted: list[Record] = []
    try:
        if share:
            documents = [_noted(layer.document, notes) for layer in layers]
            posted = [add_document(server, item["_id"], document) for document in documents]
        else:
            posted = _post_privately(private, item, layers, notes) if layers else []
        for one in posted:
            _read_back(server, one, item)
    except BaseException:
        with suppress(ServerError):
            _take_back(private, item, notes["posting"], posted)
        raise
    try:
        _remove_earlier(private, item, posted, replaced_kinds)
    except ServerError as error:
        raise ServerError(f"The new layers are stored, but earlier ones remain: {error}") from None
    return [one["_id"] for one in posted]


def _post_privately(
    private: Shelf, item: Record, layers: Sequence[Layer], notes: dict[str, str]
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
            document = _noted(
                layer.privately(layer_id) if layer.privately else layer.document, notes
            )
            posted.append(server.put(f"annotation/{layer_id}", document, itemId=item["_id"]))
    except RefusedError as refusal:
        raise ServerError(f"A layer for {item['name']} was not stored: {refusal}") from None
    finally:
        private.discard(scratch)
    return posted


def _noted(document: Document, notes: dict[str, str]) -> Document:
    mark = layer_mark(document) | notes | {"name": document["name"]}
    return document | {"attributes": {MARK: mark}}


def _read_back(server: Server, posted: Record, item: Record) -> None:
    stored = whole_document(server, posted["_id"])
    if not stored or stored["itemId"] != item["_id"] or not is_untouched(stored):
        raise ServerError(
            f"The server did not keep {body_of(posted)['name']!r} as it was sent. "
            "Run again, and tell its admin if this recurs."
        )


def _take_back(private: Shelf, item: Record, posting: str, posted: Sequence[Record]) -> None:
    """A version that we wrote is untouched, even if it cannot be read to check."""
    own = own_documents_on(private.server, item["_id"])
    added = [one for one in own if layer_mark(one).get("posting") == posting]
    versions = {one["_version"] for one in posted}
    for one in added:
        if one["_version"] in versions:
            private.server.delete(f"annotation/{one['_id']}")
    _delete_untouched(private, [one for one in added if one["_version"] not in versions])


def _remove_earlier(
    private: Shelf, item: Record, posted: Sequence[Record], kinds: Sequence[str]
) -> None:
    def is_replaced(old: Record) -> bool:
        """Never by an older layer: of two jobs at once, each would delete the other's."""
        rivals = [new for new in posted if _place(new) == _place(old)]
        if not rivals:
            return layer_mark(old).get("kind") in kinds
        is_repeat = layer_mark(old).get("posting") == layer_mark(rivals[0])["posting"]
        return is_repeat or bool(old["created"] < rivals[0]["created"])

    new_ids = {new["_id"] for new in posted}
    own = own_documents_on(private.server, item["_id"])
    _delete_untouched(private, [o for o in own if o["_id"] not in new_ids and is_replaced(o)])


def _place(layer: Record) -> list[object]:
    return [layer_mark(layer).get(key) for key in ("kind", "region", "as")]


def _delete_untouched(private: Shelf, layers: Sequence[Record]) -> None:
    """Renaming a layer keeps it too."""
    for listed in layers:
        now = whole_document(private.server, listed["_id"])
        if now and is_untouched(now) and body_of(now)["name"] == layer_mark(now).get("name"):
            private.server.delete(f"annotation/{now['_id']}")
    for pixelmap in orphaned_pixelmaps(private) if layers else ():
        private.discard(pixelmap)
