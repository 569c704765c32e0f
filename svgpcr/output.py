"""Writing results: whole or not at all, and never over anyone's work."""

import hashlib
import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from svgpcr.errors import OutputError

RECEIPT_SUFFIX, DRAFT_SUFFIX, LOCK = ".svgpcr-receipt", ".svgpcr-draft", ".svgpcr-lock"
ABANDONED_AFTER_S = 24 * 3600

Recogniser = Callable[[Path], bool]
"""Whether a file is ours and untouched, by its content. To raise an error is to say no."""


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which replaces `path` once the block ends without an error."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part{path.suffix}")
    try:
        with _writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            _flush(draft)
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def file_name(name: str) -> str:
    """`name` as one path component that stays inside its folder on every system."""
    plain = re.sub(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]|^\.', "_", name)
    return plain.encode()[:200].decode(errors="ignore") or "_"


def refuse_to_replace(paths: Iterable[Path], is_ours: Recogniser) -> None:
    """Raises unless each path can be written, and is free, empty or our own untouched file."""
    for path in paths:
        with _writing(path):
            folder = next(parent for parent in path.absolute().parents if parent.exists())
            if not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise OutputError(
                    f"Cannot write {path}, as {folder} is not a folder that you may write to. "
                    "Choose another place."
                )
            if path.exists() and not _is_replaceable(path, is_ours):
                raise OutputError(
                    f"{path} is not an unedited result of this kind, so it may be someone's work. "
                    "Move it, or choose another place with -o."
                )


@dataclass(frozen=True)
class Receipt:
    """What was written as one result. It lies hidden beside the result's main file."""

    hashes: dict[str, list[str]] = field(default_factory=dict)
    """By path from that folder. A file has two while it is being replaced."""
    source: str = ""
    """What the result was made from, where that is a file."""

    @staticmethod
    def path_for(main: Path) -> Path:
        return main.with_name(f".{main.name}{RECEIPT_SUFFIX}")

    @classmethod
    def read(cls, path: Path) -> "Receipt":
        """One that is missing or damaged vouches for nothing."""
        try:
            stored = json.loads(path.read_bytes())
            inside = {
                name: list(hashes)
                for name, hashes in stored["hashes"].items()
                if not Path(name).anchor and ".." not in Path(name).parts
            }
            return cls(inside, str(stored["source"]))
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return cls()

    def write(self, path: Path) -> None:
        with written_whole(path) as draft:
            draft.write_text(json.dumps(asdict(self), indent=1), encoding="ascii")


@dataclass(frozen=True)
class Result:
    """Files that belong together. They replace only an earlier result that nobody has touched.

    Call `check` before the work, and `write` or `writing` after it.
    """

    main: Path
    """It goes first and arrives last, so wherever it is, the other files are of the same run."""
    others: Sequence[str] = ()
    """Those that can be named before the work, by path from the main file's folder."""
    recognises: Recogniser = lambda path: False
    """For a file that no receipt lists, as one that was copied, or written by release 0.1."""
    source: str = ""
    vet: Callable[["Result"], None] = lambda result: None
    """Raises if the earlier result, though untouched, is not one that this should replace."""

    @property
    def receipt(self) -> Receipt:
        return Receipt.read(Receipt.path_for(self.main))

    def check(self) -> None:
        """Raises unless the result can be written."""
        try:
            self._places()
        except OutputError:
            if not self.main.with_name(LOCK).exists():
                raise
            with self._locked():  # Another run may have been halfway through its delivery.
                self._places()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yields an empty folder. Once the block ends well, its files replace the earlier ones."""
        self.check()
        folder = self.main.parent
        draft = folder / f".{uuid.uuid4().hex}{DRAFT_SUFFIX}"
        try:
            with _writing(self.main):
                _clear_abandoned_drafts(folder)
                draft.mkdir(parents=True)
                yield draft
                with self._locked():
                    self._deliver(draft)
        except OutputError as error:  # The draft's name would mean nothing to its reader.
            raise OutputError(str(error).replace(str(draft), str(folder))) from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def write(self, writer: Callable[[Path], Iterable[Path]]) -> list[Path]:
        """Has `writer` fill an empty folder, and returns where the paths that it gives now lie."""
        with self.writing() as draft:
            written = [path.relative_to(draft) for path in writer(draft)]
        return [self.main.parent / path for path in written]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock

        with _writing(self.main), FileLock(self.main.with_name(LOCK), mode=0o666):
            yield

    def _places(self, more: Iterable[str] = ()) -> list[Path]:
        """The paths that the result takes or clears. Each must be ours to replace."""
        folder, listed = self.main.parent, self.receipt.hashes
        paths = {folder / name: name for name in (self.main.name, *self.others, *listed, *more)}

        def is_ours(path: Path) -> bool:
            hashes = listed.get(paths[path])
            return file_hash(path) in hashes if hashes else self.recognises(path)

        refuse_to_replace(paths, is_ours)
        self.vet(self)
        return list(paths)

    def _deliver(self, draft: Path) -> None:
        """Wherever this is killed, the files are of one run, and the receipt vouches for them."""
        new = {name: [file_hash(draft / name)] for name in files_in(draft)}
        for name in new:
            _flush(draft / name)
        earlier = [path for path in self._places(new) if path.exists()]
        folder, receipt = self.main.parent, Receipt.path_for(self.main)
        both = {path.relative_to(folder).as_posix(): [file_hash(path)] for path in earlier}
        both |= {name: both.get(name, []) + hashes for name, hashes in new.items()}
        Receipt(both, self.source).write(receipt)
        for path in earlier:
            path.unlink()
        for name in sorted(new, key=lambda name: name == self.main.name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(folder / name)
        Receipt(new, self.source).write(receipt)


def results_in(folder: Path) -> set[Path]:
    """The files directly in `folder` that a receipt lists. None of them is a user's input."""
    receipts = map(Receipt.read, folder.glob(f".*{RECEIPT_SUFFIX}"))
    return {folder / name for receipt in receipts for name in receipt.hashes if "/" not in name}


def files_in(folder: Path) -> list[str]:
    """Every file below `folder`, by its path from there."""
    found = (path for path in folder.rglob("*") if path.is_file() and path.name != LOCK)
    return sorted(path.relative_to(folder).as_posix() for path in found)


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_replaceable(path: Path, is_ours: Recogniser) -> bool:
    with suppress(Exception):  # The file may be anything, and each reader fails in its own way.
        return path.is_file() and (not path.stat().st_size or is_ours(path))
    return False


def _clear_abandoned_drafts(folder: Path) -> None:
    """A run that is killed outright cannot clear its own."""
    for draft in folder.glob(f".*{DRAFT_SUFFIX}"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > ABANDONED_AFTER_S:
                shutil.rmtree(draft)


def _flush(path: Path) -> None:
    with path.open("rb+") as written:
        os.fsync(written.fileno())


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise OutputError(
            f"Cannot write {path}: {reason}. Free some space or choose another place."
        ) from error
