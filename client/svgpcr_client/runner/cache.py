"""The feature cache in Girder, where it outlives a job's container."""

import io
import threading
from collections.abc import Callable
from contextlib import suppress

from svgpcr.cache import CACHE_LIMIT_BYTES, sealed, unsealed
from svgpcr.errors import ServerError
from svgpcr_client.rest.items import content_of, files_of, upload
from svgpcr_client.rest.server import Record
from svgpcr_client.results.storage import ResultFolder


class GirderCache:
    """One private item a study, with a file an entry. After one listing, a miss costs nothing.

    A cache is never worth a failed job: after a fault, such as a full quota, it stays empty.
    """

    def __init__(
        self,
        results: ResultFolder,
        study: Record,
        warn: Callable[[str], None],
        limit_bytes: int = CACHE_LIMIT_BYTES,
    ) -> None:
        self._server = results.server
        self._warn = warn
        self._item = results.item(
            f"Cache of {study['name']} {study['_id']}", kind="cache", study=study["_id"]
        )
        self._files = {file["name"]: file for file in files_of(self._server, self._item)}
        self._limit_bytes = limit_bytes
        self._used_bytes = sum(file["size"] for file in self._files.values())
        self._lock = threading.Lock()
        self._broken = False

    def get(self, key: str) -> bytes | None:
        file = self._files.get(key)
        if file is None:
            return None
        with suppress(ServerError):
            if (value := unsealed(key, content_of(self._server, file))) is not None:
                return value
            self._server.delete(f"file/{file['_id']}")
        self._files.pop(key, None)
        return None

    def put(self, key: str, value: bytes) -> None:
        if self._broken or key in self._files:
            return
        try:
            content = sealed(key, value)
            self._make_room(len(content))
            file = upload(self._server, self._item, key, io.BytesIO(content))
        except ServerError as error:
            self._broken = True
            self._warn(f"Finished work cannot be kept for the next run: {error}")
        else:
            self._files[key] = file

    def _make_room(self, size_bytes: int) -> None:
        with self._lock:
            self._used_bytes += size_bytes
            while self._used_bytes > self._limit_bytes and self._files:
                oldest = self._files.pop(next(iter(self._files)))
                self._server.delete(f"file/{oldest['_id']}")
                self._used_bytes -= oldest["size"]
