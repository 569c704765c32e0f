"""Removing what jobs left in a user's private folder and nobody needs any more."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from svgpcr.errors import ServerError
from svgpcr_client.conventions.marks import last_used, mark_of
from svgpcr_client.rest.items import files_of
from svgpcr_client.rest.server import Record, Server
from svgpcr_client.results.storage import DRAFT, PRIVATE_FOLDER, ResultFolder

MODEL_KINDS = "model", "refinement"
DRAFT_LIFE = timedelta(days=1)
"""A younger draft may belong to a job that is still running."""


def private_folders(server: Server, everyone: bool = False) -> Iterator[ResultFolder]:
    """The user's private folder or, for an admin, everyone's. It makes none."""
    if everyone and not (server.get("user/me") or {}).get("admin"):
        raise ServerError("Cleaning every account takes an admin's API key, with full access.")
    users = [user["_id"] for user in server.list_all("user")] if everyone else [server.user_id]
    for user_id in users:
        folders = server.list_all(
            "folder", parentType="user", parentId=user_id, name=PRIVATE_FOLDER
        )
        yield from (ResultFolder(server, folder) for folder in folders)


def outdated(results: ResultFolder, age: timedelta, latest_too: bool = False) -> list[Record]:
    """Caches and models older than `age`, but for each study's latest model; and leftovers.

    Only items with our mark are ever chosen. Layers, evaluations and suggestions stay.
    """
    now = datetime.now(UTC)
    chosen = results.orphaned_pixelmaps()
    seen = set()
    for item in results.items("cache", *MODEL_KINDS, DRAFT):
        mark = mark_of(item)
        series = mark["kind"], mark.get("study")
        if mark["kind"] in MODEL_KINDS and not latest_too and series not in seen:
            seen.add(series)
        elif now - _last_written(results.server, item) >= (
            DRAFT_LIFE if mark["kind"] == DRAFT else age
        ):
            chosen.append(item)
    return chosen


def _last_written(server: Server, item: Record) -> datetime:
    return max(map(last_used, (item, *files_of(server, item))))
