"""Finding folders, items and files from what a person can copy: an id, a path or an address."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from svgpcr.errors import ServerError
from svgpcr_client.rest.server import Record, Server

MARK = "svgpcr"
"""The metadata key on every folder and item that we make. Its `kind` says what the thing is."""
AREAS_KEY = "svgpcr_areas"
"""The metadata key of a slide's class areas."""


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


def items_in(server: Server, folder: Record) -> list[Record]:
    return server.list_all("item", folderId=folder["_id"])


def files_of(server: Server, item: Record) -> list[Record]:
    return server.list_all(f"item/{item['_id']}/files")


def content_of(server: Server, file: Record, at_most: int | None = None) -> bytes:
    size = min(file["size"], at_most or file["size"])
    part = {"endByte": size} if size < file["size"] else {}
    content = server.download(f"file/{file['_id']}/download", **part)
    if len(content) != size:
        raise ServerError(f"{file['name']} is damaged on {server.api_url}. Upload it again.")
    return content


def model_file(server: Server, found: Record) -> Record:
    """The model's file, given that file, a model's item of ours, or an item of one file."""
    if found["_modelType"] == "file":
        return found
    files = files_of(server, found)
    files = [file for file in files if mark_of(found).get("model") in (None, file["_id"])]
    if len(files) != 1:
        raise ServerError(f"{found['name']} holds {len(files)} files. Choose the model's own file.")
    return files[0]
