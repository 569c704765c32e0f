"""Where finished work is kept, so that a rerun computes only what is new."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import platformdirs

from svgpcr import __version__
from svgpcr.output import written_whole

CACHE_LIMIT_BYTES = 8 * 2**30


class Cache(Protocol):
    """Bytes by key, safe to use from several threads and runs. An entry may vanish at any time."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, value: bytes) -> None: ...


def cache_key(*parts: object) -> str:
    """A key for everything that an entry depends on. Each part's repr must show all of it."""
    return hashlib.sha256(repr((__version__, parts)).encode()).hexdigest()[:40]


class FolderCache:
    """One file an entry, in a folder that only its owner can read.

    Entries appear by renaming, so no run sees half of one. Those used longest ago go first.
    """

    def __init__(self, folder: Path | None = None, limit_bytes: int = CACHE_LIMIT_BYTES) -> None:
        default = os.environ.get("SVGPCR_CACHE") or platformdirs.user_cache_dir("svgpcr")
        self.folder = Path(folder or default) / "entries"
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._limit_bytes = limit_bytes
        self._room_bytes = 0

    def get(self, key: str) -> bytes | None:
        try:
            os.utime(self.folder / key)
            return (self.folder / key).read_bytes()
        except FileNotFoundError:
            return None

    def put(self, key: str, value: bytes) -> None:
        if len(value) > self._room_bytes:
            self._make_room()
        self._room_bytes -= len(value)
        with written_whole(self.folder / key) as draft:
            draft.write_bytes(value)

    def _make_room(self) -> None:
        """Frees a tenth of the limit, which is how much may be written before the next look."""
        self._room_bytes = self._limit_bytes // 10
        entries = []
        for path in self.folder.iterdir():
            with suppress(FileNotFoundError):
                status = path.stat()
                is_draft = path.name.startswith(".") and time.time() - status.st_mtime < 3600
                if not is_draft:  # Another run is still writing it.
                    entries.append((status.st_mtime_ns, status.st_size, path))
        kept_bytes = self._room_bytes
        for _, size, path in sorted(entries, reverse=True):
            kept_bytes += size
            if kept_bytes > self._limit_bytes:
                path.unlink(missing_ok=True)
