"""Finding and reading the maps that lie in local folders."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from svgpcr.annotations.bulk import collector_paused
from svgpcr.annotations.layers import MARK, body_of
from svgpcr.errors import OptionError
from svgpcr.grid import Box, Grid
from svgpcr.maps.areas import LabelTiles
from svgpcr.maps.outputs.images import LABELS
from svgpcr.maps.outputs.output import Mark
from svgpcr.maps.outputs.overlay import OVERLAY
from svgpcr.maps.pyramid import read_description, read_tiles
from svgpcr.maps.stored import KINDS, StoredMap
from svgpcr.output import Receipt
from svgpcr.slides.names import as_unicode, stem_of
from svgpcr.slides.slide import Pixels

HEAD_BYTES = 2**14


@dataclass(frozen=True, eq=False)
class MapFile(StoredMap):
    path: Path
    mark: Mark
    root: Path | None = None
    """The folder that holds all the maps which were found with it."""

    @property
    def name(self) -> str:
        """With any subfolders, which tell two slides of one name apart."""
        below = self.path.absolute().relative_to(self.root) if self.root else Path(self.path.name)
        return as_unicode(below.with_suffix("").as_posix())

    @property
    def slide(self) -> str:
        return stem_of(self.mark["slide"]) if "slide" in self.mark else self.path.stem

    @property
    def slide_path(self) -> Path | None:
        """Where its slide lay when it was mapped."""
        source = Receipt.read(Receipt.path_for(self.path)).source
        return Path(source) if source else None

    @collector_paused()
    def document(self) -> Mapping[str, Any]:
        with _reading(self.path):
            return dict(json.loads(self.path.read_bytes()))

    def may_be_edited(self) -> bool:
        receipt = Receipt.path_for(self.path)
        is_newer = receipt.exists() and self.path.stat().st_mtime > receipt.stat().st_mtime
        return is_newer or _head(self.path) is None

    def label_tiles(self) -> LabelTiles | None:
        if not (path := self.path.with_name(self.path.stem + LABELS.ending)).exists():
            return None

        def tiles() -> Iterator[tuple[Box, NDArray[np.uint8]]]:
            with _reading(path):
                yield from read_tiles(path)

        with _reading(path):
            stored = read_description(path)
            return tiles(), Grid(stored["cell_px"], stored["left_px"], stored["top_px"])

    def picture(self) -> Pixels | None:
        try:
            with Image.open(self.path.with_name(self.path.stem + OVERLAY.ending)) as picture:
                return np.asarray(picture.convert("RGB"))
        except OSError:
            return None


def find_maps(places: Iterable[Path | str | StoredMap]) -> list[StoredMap]:
    """The maps in some folders and below them, and those that are given one by one."""
    found: list[StoredMap] = []
    for place in places:
        if isinstance(place, StoredMap):
            found.append(place)
        elif maps := list(_maps_at(Path(place).expanduser())):
            found += maps
        else:
            raise OptionError(f"There is no map at {place}. Give the folder that `predict` wrote.")
    folders = {one.path.absolute().parent for one in found if isinstance(one, MapFile)}
    root = Path(os.path.commonpath(folders)) if folders else None
    return [replace(one, root=root) if isinstance(one, MapFile) else one for one in found]


@collector_paused()
def read_mark(path: Path) -> dict[str, Any] | None:
    """What a document of ours says of itself; None for any other file."""
    try:
        return dict(body_of(json.loads(_head(path) or path.read_bytes()))["attributes"][MARK])
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _head(path: Path) -> bytes | None:
    """The document without its polygons, if it is laid out as we write it, with those last."""
    with path.open("rb") as file:
        head, found, _ = file.read(HEAD_BYTES).partition(b',"elements":[')
    is_ours = head.startswith(b'{"name":') and f'"attributes":{{"{MARK}":'.encode() in head
    return head + b"}" if found and is_ours else None


def _maps_at(place: Path) -> Iterator[MapFile]:
    for path in sorted(place.rglob("*.json")) if place.is_dir() else [place]:
        if any(part.startswith(".") for part in path.relative_to(place).parts):
            continue
        mark = read_mark(path)
        if mark and mark.get("kind") in KINDS and isinstance(mark.get("areas_mm2"), dict):
            yield MapFile(path, mark)
        elif path.suffix == ".json" and path.with_name(path.stem + LABELS.ending).exists():
            raise _damaged(path)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, RuntimeError) as error:
        raise _damaged(path) from error


def _damaged(path: Path) -> OptionError:
    return OptionError(f"{path} is damaged, or no longer a map. Move it, and map its slide again.")
