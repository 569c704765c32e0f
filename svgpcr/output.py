"""Writing results: whole or not at all, with users' names kept as plain text."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from svgpcr.errors import OutputError


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which replaces `path` once the block ends without an error."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    except OSError as error:
        reason = error.strerror or error
        raise OutputError(
            f"Cannot write {path}: {reason}. Free some space or choose another place."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def file_name(name: str) -> str:
    """`name` as one path component that stays inside its folder on every system."""
    plain = re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.', "_", name)
    return plain.encode()[:200].decode(errors="ignore") or "_"
