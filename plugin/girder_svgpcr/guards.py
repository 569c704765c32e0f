"""Closes two ways in which large_image gives away annotations that the caller may not read.

Its plots look annotations up with no access check, and copying a slide copies all of them with the
new folder's readers. Neither has a hook, so one private method of each is replaced.
"""

import logging
from typing import Any

from bson import ObjectId
from girder.constants import AccessType, SortDir
from girder.models.folder import Folder
from girder.models.user import User
from girder_large_image_annotation.models.annotation import Annotation
from girder_large_image_annotation.utils import PlottableItemData

from girder_svgpcr.conventions.marks import Record, layer_mark
from girder_svgpcr.stored import has_other_readers, readable_documents


def guard_annotations() -> bool:
    """False if large_image has changed. Jobs then store private maps as on a server without us."""
    guards = {
        (PlottableItemData, "_findAnnotations"): _find_readable,
        (Annotation, "_copyAnnotationsFromOtherItem"): _copy_readable,
    }
    missing = [name for owner, name in guards if not hasattr(owner, name)]
    for (owner, name), guard in guards.items():
        if name not in missing:
            setattr(owner, name, guard)
    if missing:
        logging.getLogger("girder").error("SVGPCR cannot guard large_image's %s.", missing)
    return not missing


def _find_readable(plot: Any, wanted: str | list[str] | None) -> None:
    """Sets a row of documents for each item: those asked for, then their namesakes or None."""
    plot._columns = plot.annotations = None
    if not wanted:
        return
    wanted = wanted.split(",") if isinstance(wanted, str) else wanted
    by_id = {} if wanted[0] == "__all__" else {"_id": {"$in": list(map(ObjectId, wanted))}}

    def newest_first(item: Record, query: Record) -> list[Record]:
        order = [("_version", SortDir.DESCENDING)]
        return readable_documents([item], plot.user, query, sort=order)

    if not (own := newest_first(plot.item, by_id)):
        return
    plot.annotations = [own]
    for item in plot.items[1:]:
        named = {one["annotation"]["name"]: one for one in reversed(newest_first(item, {}))}
        plot.annotations.append([named.pop(one["annotation"]["name"], None) for one in own])


def _copy_readable(model: Any, source_id: ObjectId, copy: Record) -> None:
    """Copies take their folder's readers, as ever. A private layer of ours stays private."""
    copier = User().load(copy["creatorId"], force=True)
    folder = Folder().load(copy["folderId"], force=True)
    owner = User().load(folder["creatorId"], force=True) if folder.get("creatorId") else None
    for listed in readable_documents([{"_id": source_id}], copier, {}, fields=["access"]):
        if not (document := model.load(listed["_id"], force=True)):
            continue
        del document["_id"]
        document["itemId"] = copy["_id"]
        if has_other_readers(document) or not layer_mark(document):
            document["access"] = {"users": [], "groups": []}
            model.setPublic(document, bool(folder.get("public")), save=False)
            if owner:
                model.setUserAccess(document, owner, AccessType.ADMIN, force=True, save=False)
        model.save(document)
