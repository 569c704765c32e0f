"""Reading and making folders, items and files, in ways that are safe to repeat."""

import io
import json
import mimetypes
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from girder_client import GirderClient

from svgpcr.errors import ServerError
from svgpcr_client.conventions.marks import MARK, mark_of
from svgpcr_client.rest.server import Record, RefusedError, Server

READ, WRITE, OWN = 0, 1, 2
"""Girder's levels of access."""


def walk(server: Server, folder: Record) -> Iterator[Record]:
    """`folder` and every readable folder below it, but for those that hold our results."""
    yield folder
    for child in folders_in(server, folder):
        if not mark_of(child):
            yield from walk(server, child)


def folders_in(server: Server, folder: Record) -> list[Record]:
    return server.list_all("folder", parentType="folder", parentId=folder["_id"])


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


def require_write(folder: Record, purpose: str) -> None:
    if folder["_accessLevel"] < WRITE:
        raise ServerError(
            f"You may not write to the folder {folder['name']}, so you cannot {purpose}. "
            "Ask its owner for edit access."
        )


def ensure_folder(server: Server, parent_id: str, name: str, kind: str, **form: object) -> Record:
    """The folder of this name, made if need be, and marked as ours if it is given a `kind`."""
    form |= {"parentId": parent_id, "name": name, "reuseExisting": True}
    form |= {"metadata": json.dumps({MARK: {"kind": kind}})} if kind else {}
    with suppress(RefusedError):  # Two jobs can both find it missing; the slower is refused.
        return dict(server.post("folder", repeatable=True, **form))
    return dict(server.post("folder", repeatable=True, **form))


def ensure_item(server: Server, folder: Record, name: str, **form: object) -> Record:
    form |= {"folderId": folder["_id"], "name": name, "reuseExisting": True}
    return dict(server.post("item", repeatable=True, **form))


def upload_path(server: Server, item: Record, path: Path) -> Record:
    with path.open("rb") as content:
        return upload(server, item, path.name, content)


def upload(server: Server, item: Record, name: str, content: BinaryIO) -> Record:
    """Adds a file to an item, once even if a reply is lost. Girder shows it only when whole."""
    size = content.seek(0, 2)
    tried = False

    def send(client: GirderClient) -> Record:
        nonlocal tried
        for file in files_of(server, item) if tried else ():
            if (file["name"], file["size"]) == (name, size):
                return file
        tried = True
        content.seek(0)
        media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
        return dict(client.uploadFile(item["_id"], content, name, size, mimeType=media_type))

    return server.attempt(f"the upload of {name}", send)


def ensure_large_image(server: Server, item: Record, file: Record) -> None:
    """Most servers do this by themselves as a file arrives."""
    if "largeImage" not in server.get(f"item/{item['_id']}"):
        server.post(f"item/{item['_id']}/tiles", fileId=file["_id"])


def replace_content(server: Server, item: Record, name: str, content: bytes) -> Record:
    """Makes this the item's only file."""
    earlier = files_of(server, item)
    new = upload(server, item, name, io.BytesIO(content))
    for file in earlier:
        if file["_id"] != new["_id"]:
            server.delete(f"file/{file['_id']}")
    return new
