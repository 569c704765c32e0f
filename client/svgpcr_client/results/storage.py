"""Where jobs keep things: one folder under the user's own account, and items that we mark.

A folder inside a study would not do. Whatever its `public` flag, the study's members can read it.
"""

import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from svgpcr.errors import ServerError
from svgpcr_client.conventions.marks import MARK, last_used, mark_of
from svgpcr_client.rest.documents import exists
from svgpcr_client.rest.items import ensure_folder, ensure_item, items_in, require_write, upload
from svgpcr_client.rest.server import Record, Server

PRIVATE_FOLDER = "SVGPCR (private)"
SHARED_FOLDER = "SVGPCR results"
REPORT_TABLE = "report."
"""Starts a table's name in a model's item, so that the model is the first file there by name."""
DRAFT = "draft"
"""The kind of an item that is not whole yet. Nothing reads one."""


@dataclass(frozen=True)
class ResultFolder:
    """A folder in which jobs keep their results."""

    server: Server
    folder: Record

    def items(self, *kinds: str, study_id: str | None = None) -> list[Record]:
        """Our items of these kinds, from the one that was last made or used."""
        found = [
            item
            for item in items_in(self.server, self.folder)[::-1]
            if mark_of(item).get("kind") in kinds and study_id in (None, mark_of(item).get("study"))
        ]
        return sorted(found, key=last_used, reverse=True)

    def orphaned_pixelmaps(self) -> list[Record]:
        """Those whose layer has been deleted."""
        items = self.items("pixelmap")
        return [item for item in items if not exists(self.server, mark_of(item)["layer"])]

    def discard_orphaned_pixelmaps(self) -> None:
        for item in self.orphaned_pixelmaps():
            self.discard(item)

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
        self, title: str, files: Mapping[str, Path], mark: Record, links: Mapping[str, str] = {}
    ) -> Record:
        """Files, by name, as one item that is marked once it is whole.

        For each of `links` that names one of the files, the mark gains that file's id.
        """
        with self.draft(title) as item:
            ids = {}
            for name, path in files.items():
                with path.open("rb") as content:
                    ids[name] = upload(self.server, item, name, content)["_id"]
            linked = {key: ids[name] for key, name in links.items() if name in ids}
            return self.note(item, **mark, **linked)

    def note(self, item: Record, **notes: object) -> Record:
        """Adds to an item's mark."""
        mark = {MARK: mark_of(item) | notes}
        return dict(self.server.put(f"item/{item['_id']}/metadata", mark))


def private_folder(server: Server) -> ResultFolder:
    folder = ensure_folder(
        server, server.user_id, PRIVATE_FOLDER, "private", parentType="user", public=False
    )
    if folder["public"]:
        raise ServerError(
            f"Your folder '{PRIVATE_FOLDER}' has been made public, so nothing can be kept private "
            "in it. Make it private again, or rename it."
        )
    return ResultFolder(server, folder)


def shared_folder(server: Server, study: Record) -> ResultFolder:
    """A folder that the study's readers can read."""
    require_write(study, "share a result there")
    return ResultFolder(server, ensure_folder(server, study["_id"], SHARED_FOLDER, "shared"))
