"""Raw counts of a folder's drawings. What counts as a class or a person is the job's to decide."""

from collections import defaultdict
from collections.abc import Iterator

from girder.constants import AccessType
from girder.models.folder import Folder
from girder.models.item import Item
from girder.models.user import User
from girder_large_image_annotation.models.annotation import Annotation

from girder_svgpcr.stored import Record

NOT_OURS = {"meta.svgpcr": {"$exists": False}}


def count_drawings(folder: Record, user: Record) -> Record:
    """The slides in and below `folder`, and on how many each creator has drawn each group.

    Only what `user` may read is counted. An imported document is listed under the annotator
    that it names, beside the account that imported it.
    """
    folders = [below["_id"] for below in _folders_from(folder, user)]
    in_folders = {"folderId": {"$in": folders}, "largeImage.fileId": {"$exists": True}}
    slides = [item["_id"] for item in Item().find(in_folders | NOT_OURS, fields=["_id"])]
    documents = Annotation().findWithPermissions(
        {
            "itemId": {"$in": slides},
            "_active": {"$ne": False},
            "annotation.attributes.svgpcr": {"$exists": False},
        },
        fields=["itemId", "creatorId", "groups", "annotation.attributes.annotator", "access"],
        user=user,
        level=AccessType.READ,
    )
    drawn: dict[tuple[object, str], dict[str, set[object]]] = defaultdict(lambda: defaultdict(set))
    for document in documents:
        named = document.get("annotation", {}).get("attributes", {}).get("annotator") or ""
        for group in document.get("groups", ()):
            drawn[document["creatorId"], str(named)][group or ""].add(document["itemId"])
    people = [
        {
            "creator": _login(creator, user),
            "annotator": named or None,
            "groups": {group: len(items) for group, items in sorted(groups.items())},
        }
        for (creator, named), groups in drawn.items()
    ]
    people.sort(key=lambda person: str(person["annotator"] or person["creator"]))
    return {"slides": len(slides), "people": people}


def _folders_from(folder: Record, user: Record) -> Iterator[Record]:
    yield folder
    for child in Folder().childFolders(folder, "folder", user, filters=NOT_OURS):
        yield from _folders_from(child, user)


def _login(creator_id: object, user: Record) -> str:
    creator = creator_id and User().load(creator_id, force=True)
    if not creator:
        return "deleted account"
    is_visible = User().hasAccess(creator, user, AccessType.READ)
    return str(creator["login"]) if is_visible else f"account {str(creator_id)[-6:]}"
