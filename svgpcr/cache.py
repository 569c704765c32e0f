"""Where finished work is kept, so that a rerun computes only what is new."""

import hashlib
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import platformdirs

from svgpcr import __version__
from svgpcr.errors import OutputError
from svgpcr.output import written_whole

CACHE_LIMIT_BYTES = 8 * 2**30


class Cache(Protocol):
    """Bytes by key, safe to use from several threads and runs. An entry may vanish at any time."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, value: bytes) -> None: ...


def cache_key(*parts: object) -> str:
    """A key for everything that an entry depends on. Each part's repr must show all of it."""
    return hashlib.sha256(repr((__version__, parts)).encode()).hexdigest()[:40]


def sealed(key: str, value: bytes) -> bytes:
    """What a cache stores for `value`: a checksum of the key and the value, then the value."""
    return _checksum(key, value) + value


def unsealed(key: str, stored: bytes) -> bytes | None:
    """The value that was sealed under `key`; None if `stored` is damaged or cut short."""
    checksum, value = stored[:4], stored[4:]
    return value if checksum == _checksum(key, value) else None


def _checksum(key: str, value: bytes) -> bytes:
    return zlib.crc32(value, zlib.crc32(key.encode())).to_bytes(4)


class FolderCache:
    """One file an entry, in a folder that only its owner can read.

    Entries appear by renaming, so no run sees half of one. Those used longest ago go first.
    An entry that cannot be read is missing, and one that cannot be written is not kept.
    """

    def __init__(self, folder: Path | None = None, limit_bytes: int = CACHE_LIMIT_BYTES) -> None:
        default = os.environ.get("SVGPCR_CACHE") or platformdirs.user_cache_dir("svgpcr")
        self.folder = Path(folder or default) / "entries"
        self._limit_bytes = limit_bytes
        self._room_bytes = 0

    def get(self, key: str) -> bytes | None:
        with suppress(OSError):
            os.utime(self.folder / key)
        try:
            return unsealed(key, (self.folder / key).read_bytes())
        except OSError:
            return None

    def put(self, key: str, value: bytes) -> None:
        stored = sealed(key, value)
        with suppress(OSError, OutputError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if len(stored) > self._room_bytes:
                self._make_room()
            self._room_bytes -= len(stored)
            with written_whole(self.folder / key) as draft:
                draft.write_bytes(stored)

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
