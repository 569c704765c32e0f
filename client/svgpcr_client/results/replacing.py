"""Which of a user's earlier layers a new one replaces. Nothing that she has worked on ever goes."""

from collections.abc import Collection, Sequence
from datetime import timedelta

import shapely

from svgpcr.annotations.layers import body_of, is_untouched
from svgpcr_client.conventions.marks import MARK, is_tissue_map, layer_mark
from svgpcr_client.rest.documents import own_documents_on, saved_after, whole_document
from svgpcr_client.rest.server import Record, Server
from svgpcr_client.results.review import has_only_lost_entries
from svgpcr_client.results.storage import ResultFolder
from svgpcr_client.study.documents import POSTING_TIME

MAP_KINDS = ("tissue", "uncertainty", "consensus")
COVERED = 0.98
"""The share of a map that a new one must cover. A view comes back from a reload a little off."""


def remove_earlier(
    private: ResultFolder,
    item: Record,
    posted: Sequence[Record],
    share: bool,
    kinds: Sequence[str],
    seen_by_others: Collection[str],
) -> None:
    """Deletes the maps that a new map covers, with their companions; the layers of a new one's
    kind, region and annotator; and all of `kinds`.

    A shared layer gives way only to a shared one. One whose readers she has changed stays.
    """
    server, new_ids = private.server, {new["_id"] for new in posted}
    new_map = next(filter(is_tissue_map, posted), None)
    map_went: dict[object, bool] = {}

    def is_replaced(old: Record) -> bool:
        mark = layer_mark(old)
        if posted and mark.get("posting") == layer_mark(posted[0])["posting"]:
            return True  # A repeat, after a lost reply.
        if posted and old["created"] >= posted[-1]["created"]:
            return False  # Of two jobs at once, each would otherwise delete the other's.
        if _was_shared(old):
            if not share:
                return False
        elif old["public"] or old["_id"] in seen_by_others:
            return False  # She has shared it since.
        if mark.get("kind") in kinds or _place(old) in map(_place, posted):
            return True
        if not new_map or mark.get("kind") not in MAP_KINDS:
            return False
        return map_went.get(mark.get("posting"), _covers(new_map, old))

    own = [one for one in own_documents_on(server, item["_id"]) if one["_id"] not in new_ids]
    any_went = False
    for old in sorted(filter(layer_mark, own), key=is_tissue_map, reverse=True):
        went = is_replaced(old) and delete_if_untouched(server, old)
        any_went |= went
        if is_tissue_map(old):
            map_went[layer_mark(old).get("posting", old["_id"])] = went
    if any_went:
        private.discard_orphaned_pixelmaps()


def delete_if_untouched(server: Server, listed: Record) -> bool:
    """Whether the layer is now gone. It is read at the last moment, as she may be editing it."""
    now = whole_document(server, listed["_id"])
    if now and not _is_as_posted(now):
        return False
    server.delete(f"annotation/{listed['_id']}")
    return True


def _is_as_posted(layer: Record) -> bool:
    body, mark = body_of(layer), layer_mark(layer)
    own_attributes = [key for key in body["attributes"] if key not in (MARK, "_styleFuncs")]
    return (
        body["name"] == mark.get("name")
        and (body.get("description") or "").split() == mark.get("description", "").split()
        and not own_attributes
        and (is_untouched(layer) or has_only_lost_entries(layer))
    )


def _was_shared(layer: Record) -> bool:
    """Layers of 0.1 do not say. A private one was saved a second time, at once, to move it."""
    was_moved = timedelta() < saved_after(layer) <= POSTING_TIME
    return bool(layer_mark(layer).get("shared", not was_moved))


def _place(layer: Record) -> list[object]:
    return [layer_mark(layer).get(key) for key in ("kind", "region", "as")]


def _covers(new: Record, old: Record) -> bool:
    """A region of None is the whole slide."""
    outer, inner = (layer_mark(one).get("region") for one in (new, old))
    if outer is None or inner is None:
        return outer is None
    outer, inner = shapely.make_valid(shapely.from_wkt([outer, inner], on_invalid="ignore"))
    return bool(inner and (outer & inner).area >= COVERED * inner.area)
