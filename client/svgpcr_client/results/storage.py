"""Where jobs keep things: one folder under the user's own account, and items that we mark.

A folder inside a study would not do. Whatever its `public` flag, the study's members can read it.
"""

import json
import mimetypes
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from girder_client import GirderClient

from svgpcr.errors import ServerError
from svgpcr_client.places import MARK, files_of, items_in, mark_of
from svgpcr_client.rest.server import Record, RefusedError, Server

PRIVATE_FOLDER = "SVGPCR (private)"
SHARED_FOLDER = "SVGPCR results"
DRAFT = "draft"
"""The kind of an item that is not whole yet. Nothing reads one."""


@dataclass(frozen=True)
class Shelf:
    """A folder of ours."""

    server: Server
    folder: Record

    def items(self, *kinds: str, study_id: str | None = None) -> list[Record]:
        """Our items of these kinds, newest first."""
        return [
            item
            for item in items_in(self.server, self.folder)[::-1]
            if mark_of(item).get("kind") in kinds and study_id in (None, mark_of(item).get("study"))
        ]

    def item(self, name: str, **mark: object) -> Record:
        """The item of this name, which is made if need be."""
        return ensure_item(self.server, self.folder, name, metadata=json.dumps({MARK: mark}))

    def new_item(self, title: str, **mark: object) -> Record:
        now = datetime.now(UTC)
        return self.item(f"{title}, {now:%Y-%m-%d %H.%M} {uuid.uuid4().hex[:6]}", **mark)

    @contextmanager
    def draft(self, title: str) -> Iterator[Record]:
        """A new item, which is removed if the block fails."""
        item = self.new_item(title, kind=DRAFT)
        try:
            yield item
        except BaseException:
            self.discard(item)
            raise

    def discard(self, item: Record) -> None:
        with suppress(ServerError):  # `svgpcr dsa clean` takes what is left.
            self.server.delete(f"item/{item['_id']}")

    def store(
        self, title: str, paths: Sequence[Path], mark: Record, links: Mapping[str, Path] = {}
    ) -> Record:
        """Files as one item, marked once it is whole. The mark gains the file ids of `links`."""
        with self.draft(title) as item:
            ids = {path: upload_path(self.server, item, path)["_id"] for path in paths}
            mark = mark | {key: ids[path] for key, path in links.items()}
            return dict(self.server.put(f"item/{item['_id']}/metadata", {MARK: mark}))


def private_shelf(server: Server) -> Shelf:
    folder = ensure_folder(
        server, server.user_id, PRIVATE_FOLDER, "private", parentType="user", public=False
    )
    if folder["public"]:
        raise ServerError(
            f"Your folder '{PRIVATE_FOLDER}' has been made public, so nothing can be kept private "
            "in it. Make it private again, or rename it."
        )
    return Shelf(server, folder)


def shared_shelf(server: Server, study: Record) -> Shelf:
    """A folder that the study's readers can read."""
    require_write(study, "share a result there")
    return Shelf(server, ensure_folder(server, study["_id"], SHARED_FOLDER, "shared"))


def require_write(folder: Record, purpose: str) -> None:
    if folder["_accessLevel"] < 1:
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
