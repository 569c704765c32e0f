"""Finds what earlier jobs have left in Girder."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from girder.constants import AccessType, SortDir
from girder.events import Event
from girder.models.item import Item
from girder_large_image_annotation.models.annotation import Annotation

from girder_svgpcr.conventions.marks import Record, last_used, mark_of

KIND = "annotation.attributes.svgpcr.kind"


def readable_documents(
    items: Sequence[Record], user: Record | None, query: Record, **options: Any
) -> list[Record]:
    """Without their elements."""
    on_items = {"itemId": {"$in": [item["_id"] for item in items]}, "_active": {"$ne": False}}
    found = Annotation().findWithPermissions(
        on_items | query, user=user, level=AccessType.READ, **options
    )
    return list(found)


def own_layers(slides: Sequence[Record], user: Record, kind: str | None = None) -> list[Record]:
    """Newest first."""
    query = {"creatorId": user["_id"], KIND: kind or {"$exists": True}}
    return readable_documents(slides, user, query, sort=[("created", SortDir.DESCENDING)])


def has_other_readers(document: Record) -> bool:
    access = document.get("access") or {}
    others = [user for user in access.get("users", ()) if user["id"] != document["creatorId"]]
    return bool(document.get("public") or access.get("groups") or others)


def has_maps(slides: Sequence[Record], user: Record) -> bool:
    return bool(readable_documents(slides, user, {KIND: "tissue"}, fields=["access"], limit=1))


def latest_result(slide: Record, user: Record, kind: str, since: datetime | None = None) -> Record:
    """The mark of the last result of this kind that `user` got for a study with `slide`.

    Only her own account is searched, because a result's page opens as a page of this server.
    """
    above = [str(parent["object"]["_id"]) for parent in Item().parentsToRoot(slide, force=True)]
    query = {
        "meta.svgpcr.kind": kind,
        "meta.svgpcr.study": {"$in": above},
        "creatorId": user["_id"],
        "baseParentId": user["_id"],
    }
    query |= {"created": {"$gte": since}} if since else {}
    return mark_of(max(Item().find(query), key=last_used, default={}))


def review_queue(slides: Sequence[Record], user: Record) -> list[Record]:
    """The entries left in her newest queue on each slide, the likeliest mistake first."""
    newest = {one["itemId"]: one for one in reversed(own_layers(slides, user, "review"))}
    names, entries = {slide["_id"]: slide["name"] for slide in slides}, []
    for item_id, listed in newest.items():
        for element in Annotation().load(listed["_id"], force=True)["annotation"]["elements"]:
            caption = re.fullmatch(r"(\d+)\. (.*)", (element.get("label") or {}).get("value", ""))
            if caption and element["type"] == "rectangle":
                entries.append(
                    {key: element[key] for key in ("id", "center", "width", "height")}
                    | {"rank": int(caption[1]), "text": caption[2], "layerId": listed["_id"]}
                    | {"itemId": item_id, "slide": names[item_id]}
                    | {"drawings": (element.get("user") or {}).get("drawings", [])}
                )
    return sorted(entries, key=lambda entry: int(entry["rank"]))


def remove_pixelmap(deletion: Event) -> None:
    """Removes the item that holds a layer's pixels, once the layer has been deleted."""
    query = {"meta.svgpcr.kind": "pixelmap", "meta.svgpcr.layer": deletion.info["id"]}
    for item in Item().find(query):
        Item().remove(item)
