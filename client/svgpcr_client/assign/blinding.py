"""Who can read what in a study, from its access lists."""

import json
from collections.abc import Iterator, Mapping
from functools import cache

from svgpcr.annotations.layers import is_ours
from svgpcr_client.rest.items import OWN, READ
from svgpcr_client.rest.server import Record, Server, in_parallel
from svgpcr_client.study.folder import GirderStudy

ANNOTATE = "large_image_create_annotations"


def restrict(server: Server, folder: Record, annotator_id: str) -> None:
    """To the caller, and to one annotator, who may draw there and change nothing else."""
    users: Record = {
        annotator_id: {"level": READ, "flags": [ANNOTATE]},
        server.user_id: {"level": OWN},
    }
    access = {"users": [{"id": key, **rights} for key, rights in users.items()], "groups": []}
    server.put(f"folder/{folder['_id']}/access", access=json.dumps(access), public=False)


def exposures(
    study: GirderStudy, users: Mapping[str, Record], own_folders: Mapping[str, str]
) -> Iterator[str]:
    """Each way in which one of `users` could see what someone else has drawn, or will draw.

    A document keeps the readers that its folder had when it was made, so both are looked at.
    `own_folders` holds the name of each user's own folder.
    """
    server = study.server
    items = {item["_id"]: item for copies in study.copies.values() for item in copies}
    folders = [study.folders[key] for key in dict.fromkeys(i["folderId"] for i in items.values())]
    documents = [one for listed in study.documents.values() for one in listed if not is_ours(one)]
    lists = in_parallel(
        lambda one: server.find(f"{one['_modelType']}/{one['_id']}/access"), folders + documents
    )

    @cache
    def members(group_id: str) -> list[str] | None:
        listed = server.find(f"group/{group_id}/member", limit=0)
        return None if listed is None else [user["_id"] for user in listed]

    def may_read(user: Record, thing: Record, access: Record | None) -> bool:
        """A group whose members are hidden may hold anyone."""
        access = access or {"users": [], "groups": []}
        groups = (members(group["id"]) for group in access["groups"])
        return bool(
            thing.get("public")
            or user["admin"]
            or any(entry["id"] == user["_id"] for entry in access["users"])
            or any(ids is None or user["_id"] in ids for ids in groups)
        )

    for name, user in users.items():
        for thing, access in zip(folders + documents, lists, strict=True):
            if user["_id"] == server.user_id or not may_read(user, thing, access):
                continue
            if thing["_modelType"] == "folder":
                if thing["name"] != own_folders[name] and name not in study.config.experts:
                    yield f"{user['login']} can read the folder {thing['name']}"
            elif thing["creatorId"] != user["_id"] and name != _named_in(thing):
                place = f"{thing['annotation']['name']!r} on {items[thing['itemId']]['name']}"
                yield f"{user['login']} can read {place}"


def _named_in(document: Record) -> object:
    return (document["annotation"].get("attributes") or {}).get("annotator")
