"""A local folder as a study: slides, and annotations/<annotator>/<slide stem>.<ext>."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from svgpcr.annotations import limits
from svgpcr.annotations.formats import MASK_SUFFIXES, OUTLINE_SUFFIXES, read_annotations
from svgpcr.annotations.shapes import Drawing
from svgpcr.annotations.text import folded, require_size, tidy
from svgpcr.errors import AnnotationError, StudyError
from svgpcr.grid import Box
from svgpcr.options import SlideOptions
from svgpcr.slides.local import SLIDE_SUFFIXES, LocalSlide
from svgpcr.slides.slide import Header
from svgpcr.study.settings import may_hold_settings, read_settings
from svgpcr.study.study import UNKNOWN, credited

ANNOTATIONS = "annotations"
LAYOUT = f"{ANNOTATIONS}/<annotator>/<slide stem>.<ext>"
CLUTTER = frozenset({"__macosx", "thumbs.db", "desktop.ini"})
OPEN_SLIDES = 16


@dataclass(frozen=True)
class StudySlide:
    """A slide that is open only while in use: a study can have more than a process may hold."""

    path: Path
    header: Header
    opened: Callable[[Path], LocalSlide]

    @cached_property
    def fingerprint(self) -> str:
        return self.opened(self.path).fingerprint

    def read(self, box: Box, downsample: int) -> NDArray[Any]:
        return self.opened(self.path).read(box, downsample)


class LocalStudy:
    def __init__(self, folder: Path | str, options: SlideOptions = SlideOptions()) -> None:
        folder = Path(folder)
        if not folder.is_dir():
            raise StudyError(f"There is no folder at {folder}. Give the study's folder.")
        self.folder, self.name = folder, folder.resolve().name
        self.warnings: list[str] = []
        self._slides: dict[str, list[Path]] = defaultdict(list)
        self._files: dict[str, list[Path]] = defaultdict(list)
        self._known: dict[str, StudySlide] = {}
        self._open = lru_cache(OPEN_SLIDES)(partial(LocalSlide, options=options))
        settings, annotation_files = {}, []
        for path in _files_in(folder):
            suffix, within = path.suffix.lower(), self._within_annotations(path)
            if may_hold_settings(path.name) and (path.parent == folder or len(within) == 1):
                settings[str(path)] = _read(path, limits.SETTINGS_BYTES + 1)
            elif suffix in OUTLINE_SUFFIXES or (within and suffix in MASK_SUFFIXES):
                annotation_files.append(path)
            elif within:
                self.warnings.append(
                    f"{path} was not read. Annotations must be JSON, GeoJSON, XML, PNG or TIFF."
                )
            elif suffix in SLIDE_SUFFIXES:
                self._slides[path.stem].append(path)
        if not self._slides:
            raise StudyError(f"There are no slides in {folder}. Put them in it, or link to them.")
        self.config = read_settings(settings)
        self.slide_names = sorted(self._slides)
        self._match(annotation_files)

    def slide(self, name: str) -> StudySlide:
        if name not in self._slides:
            raise StudyError(f"{self.folder} has no slide called {name}. Check the name.")
        if name not in self._known:
            path, *others = self._slides[name]
            if others:
                raise StudyError(
                    f"{path} and {others[0]} share a name, so it is unclear which one was "
                    "annotated. Rename or remove one."
                )
            self._known[name] = StudySlide(path, self._open(path).header, self._open)
        return self._known[name]

    def drawings(self, name: str) -> list[Drawing]:
        return [drawing for path in self._files.get(name, ()) for drawing in self._read(path, name)]

    def _read(self, path: Path, name: str) -> list[Drawing]:
        header, content = self.slide(name).header, _read(path)
        size = header.width_px, header.height_px
        drawings = read_annotations(content, str(path), self.config.mask_key, size)
        if len(within := self._within_annotations(path)) > 1:
            annotator = self.config.person(within[0])
            return [replace(drawing, annotator=annotator, named=None) for drawing in drawings]
        drawings = [credited(drawing, self.config) for drawing in drawings]
        if any(drawing.shapes and drawing.annotator == UNKNOWN for drawing in drawings):
            self.warnings.append(
                f"{path} does not say who drew it, so it is credited to {UNKNOWN!r}. "
                f"Move it to {LAYOUT}."
            )
        return drawings

    def _within_annotations(self, path: Path) -> tuple[str, ...]:
        """The rest of a path that lies in the annotations folder."""
        first, *rest = path.relative_to(self.folder).parts
        return tuple(rest) if first.lower() == ANNOTATIONS else ()

    def _match(self, annotation_files: list[Path]) -> None:
        """By the slide's stem or its whole name; failing that, in any letter case."""
        exact = {path.name: stem for stem, paths in self._slides.items() for path in paths}
        exact |= {stem: stem for stem in self._slides}
        loose = defaultdict(set)
        for name, stem in exact.items():
            loose[folded(name)].add(stem)
        for path in annotation_files:
            stems = {exact[path.stem]} if path.stem in exact else loose[folded(path.stem)]
            stem = min(stems, default="")
            if len(stems) != 1:
                self.warnings.append(
                    f"{path} matches no slide, and was not read. Name it after its slide."
                )
            elif self._within_annotations(path) or path.parent == self._slides[stem][0].parent:
                self._files[stem].append(path)
            else:
                self.warnings.append(f"{path} was not read. To use it, move it to {LAYOUT}.")
        if not annotation_files:
            self.warnings.append(f"{self.folder} has no annotation files. They go in {LAYOUT}.")


def _files_in(folder: Path) -> Iterator[Path]:
    """Every visible file, in order. Links are followed, except back up the tree."""

    def refuse(error: OSError) -> None:
        raise StudyError(f"Cannot list {error.filename}: {error.strerror}. Check its permissions.")

    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        above = {path.resolve() for path in (here, *here.parents)}
        folders[:] = [name for name in _visible(folders) if (here / name).resolve() not in above]
        yield from (here / name for name in _visible(files))


def _visible(names: list[str]) -> list[str]:
    return sorted(
        name for name in names if tidy(name)[:1] not in ".~" and name.lower() not in CLUTTER
    )


def _read(path: Path, at_most: int = -1) -> bytes:
    try:
        if at_most < 0:
            require_size(path.stat().st_size, str(path), limits.ANNOTATION_BYTES, AnnotationError)
        with path.open("rb") as file:
            return file.read(at_most)
    except OSError as error:
        raise StudyError(f"Cannot read {path}: {error.strerror}. Check that file.") from error
