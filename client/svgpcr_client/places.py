"""Finding folders, items and files from what a person can copy: an id, a path or an address."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from svgpcr.errors import ServerError
from svgpcr_client.server import Record, Server

MARK = "svgpcr"
"""The metadata key on every folder and item that we make. Its `kind` says what the thing is."""


def locate(server: Server, address: str, *kinds: str) -> Record:
    """The folder, item, file or job at `address`, which must be one of `kinds`.

    An address is an id, a path such as /collection/Breast/Study, either of them after `girder:`,
    or what the browser shows for a folder, an item or an open slide.
    """
    place = address.removeprefix("girder:")
    if place.startswith(("http://", "https://")):
        link = urlsplit(place)
        if link.hostname != urlsplit(server.api_url).hostname:
            raise ServerError(f"{link.hostname} is not {server.api_url}. Set GIRDER_API_URL.")
        ids = re.findall(r"(?:folder/|item/|job/|image=)([0-9a-f]{24})", link.fragment)
        place = ids[-1] if ids else ""
    if re.fullmatch("[0-9a-f]{24}", place):
        candidates = (server.find(f"{kind}/{place}") for kind in kinds)
        found = next(filter(None, candidates), None)
    else:
        found = server.find("resource/lookup", path=place)
    if not found or found["_modelType"] not in kinds:
        raise ServerError(
            f"{server.api_url} has no {' or '.join(kinds)} at {address.partition('?token')[0]} "
            "that you may read. Check the address, and who may see it."
        )
    return dict(found)


def mark_of(record: Record) -> Record:
    """What we noted on a folder or item of ours; empty for anyone else's."""
    mark = (record.get("meta") or {}).get(MARK)
    return mark if isinstance(mark, dict) else {}


def walk(server: Server, folder: Record) -> Iterator[Record]:
    """`folder` and every readable folder below it, but for those that hold our results."""
    yield folder
    for child in server.list_all("folder", parentType="folder", parentId=folder["_id"]):
        if not mark_of(child):
            yield from walk(server, child)


def item_named(server: Server, folder_id: str, name: str) -> Record | None:
    return next(iter(server.list_all("item", folderId=folder_id, name=name)), None)


def files_of(server: Server, item: Record) -> list[Record]:
    return server.list_all(f"item/{item['_id']}/files")


def content_of(server: Server, file: Record) -> bytes:
    content = server.download(f"file/{file['_id']}/download")
    if len(content) != file["size"]:
        raise ServerError(f"{file['name']} is damaged on {server.api_url}. Upload it again.")
    return content
