"""A local folder as a study: slides, and annotations/<annotator>/<slide stem>.<ext>."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from svgpcr.annotations import limits
from svgpcr.annotations.formats import FORMATS, SUFFIXES, read_annotations
from svgpcr.annotations.layers import MARK
from svgpcr.annotations.shapes import Drawing
from svgpcr.annotations.text import require_size
from svgpcr.errors import AnnotationError, StudyError
from svgpcr.grid import Box
from svgpcr.options import SlideOptions
from svgpcr.slides.companions import dicom_in
from svgpcr.slides.local import LocalSlide
from svgpcr.slides.names import (
    ANNOTATIONS,
    SLIDE_SUFFIXES,
    as_unicode,
    files_in,
    slides_among,
    stem_of,
    within_annotations,
)
from svgpcr.slides.slide import Header
from svgpcr.study.config import StudyConfig, slide_key
from svgpcr.study.settings import CONFIG_NAMES, may_hold_settings, read_settings
from svgpcr.study.slide_table import SLIDE_TABLE
from svgpcr.study.study import UNKNOWN, credited
from svgpcr.study.warnings import listed

LAYOUT = f"{ANNOTATIONS}/<annotator>/<slide stem>.<ext>"
FOREIGN_SUFFIXES = frozenset({".qpdata", ".roi", ".mld"})
"""Annotations of QuPath, ImageJ and Visiopharm, in forms that only they read."""
OUR_OUTPUT = re.compile(rb'"%s":\s*\{' % MARK.encode())
SETTINGS = re.compile(r"(?i)svgpcr\.ya?ml|slides\.csv|classes\.(csv|tsv|txt)")
MEANT_AS_SETTINGS = re.compile(
    r"(?i)(svgpcr|slides|classes)(\.(ya?ml|[ct]sv|txt|xlsx?|ods|numbers))+"
)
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
        self.folder, self.name = folder, as_unicode(folder.resolve().name)
        self.warnings: list[str] = []
        self._slides: dict[str, list[Path]] = defaultdict(list)
        self._files: dict[str, list[Path]] = defaultdict(list)
        self._known: dict[str, StudySlide] = {}
        settings, annotation_files, others = [], [], []
        for path in files_in(folder):
            suffix, within = path.suffix.lower(), within_annotations(path, folder)
            is_at_top = path.parent == folder or len(within) == 1
            if MEANT_AS_SETTINGS.fullmatch(path.name) and not (
                is_at_top and SETTINGS.fullmatch(path.name)
            ):
                self._warn(
                    path,
                    "was not read. Save settings in the study's own folder, as UTF-8 text, and "
                    "call them svgpcr.yaml, slides.csv or classes.csv.",
                )
            elif is_at_top and may_hold_settings(path.name):
                settings.append(path)
            elif suffix in SUFFIXES and (within or suffix not in SLIDE_SUFFIXES):
                annotation_files.append(path)
            elif within or suffix in FOREIGN_SUFFIXES:
                formats = ", ".join(one.name for one in FORMATS)
                self._warn(path, f"was not read. Export it in one of these formats: {formats}.")
            else:
                others.append(path)
        for path in slides_among(others):
            self._slides[stem_of(path.absolute().name)].append(path)
        if not self._slides:
            raise StudyError(f"There are no slides in {folder}. Put them in it, or link to them.")
        self.config = _settings_in(settings)
        self.slide_names = sorted(self._slides)
        self._open = lru_cache(OPEN_SLIDES)(partial(_open, config=self.config, options=options))
        self._match(annotation_files)

    def slide(self, name: str) -> StudySlide:
        if name not in self._slides:
            raise StudyError(f"{self.folder} has no slide called {name}. Check the name.")
        if name not in self._known:
            path, *others = self._slides[name]
            if others:
                raise StudyError(
                    f"{as_unicode(path)} and {as_unicode(others[0])} share a name, so it is "
                    "unclear which one was annotated. Rename or remove one."
                )
            self._known[name] = StudySlide(path, self._open(path).header, self._open)
        return self._known[name]

    def drawings(self, name: str) -> list[Drawing]:
        return [drawing for path in self._files.get(name, ()) for drawing in self._read(path, name)]

    def _read(self, path: Path, name: str) -> list[Drawing]:
        header, content = self.slide(name).header, _read(path)
        drawings = read_annotations(content, as_unicode(path), self.config.mask_key, header)
        if len(within := within_annotations(path, self.folder)) > 1:
            annotator = self.config.person(as_unicode(within[0]))
            return [replace(drawing, annotator=annotator, named=None) for drawing in drawings]
        drawings = [credited(drawing, self.config) for drawing in drawings]
        if any(drawing.shapes and drawing.annotator == UNKNOWN for drawing in drawings):
            self._warn(
                path,
                f"does not say who drew it, so it is credited to {UNKNOWN!r}. Move it to {LAYOUT}.",
            )
        return drawings

    def _match(self, annotation_files: list[Path]) -> None:
        """By the slide's stem or its whole name; failing that, by its `slide_key`."""
        exact, loose = dict[str, str](), defaultdict(set)
        for stem, paths in self._slides.items():
            members = [file for path in paths if path.is_dir() for file in dicom_in(path)]
            exact |= {as_unicode(path.name): stem for path in paths}
            for name in (stem, *(file.name for file in members)):
                loose[slide_key(name)].add(stem)
        exact |= {stem: stem for stem in self._slides}
        for path in annotation_files:
            name, is_within = as_unicode(path.stem), bool(within_annotations(path, self.folder))
            stem, *others = [exact[name]] if name in exact else loose[slide_key(name)] or [""]
            is_match = bool(stem) and not others
            if is_match and (is_within or path.parent == self._slides[stem][0].parent):
                self._files[stem].append(path)
            elif _is_our_output(path):
                continue
            elif is_match:
                self._warn(path, f"was not read. To use it, move it to {LAYOUT}.")
            else:
                self._warn(path, "matches no slide, and was not read. Name it after its slide.")
        if not annotation_files:
            self._warn(self.folder, f"has no annotation files. They go in {LAYOUT}.")
        self._note_deeper_folders()

    def _note_deeper_folders(self) -> None:
        """Subfolders of one person's folder that hold the same slide may well be people."""
        doubtful: dict[str, set[str]] = defaultdict(set)
        for paths in self._files.values():
            below = defaultdict(set)
            for parts in (within_annotations(path, self.folder) for path in paths):
                if len(parts) > 2:
                    below[parts[0]].add(as_unicode("/".join(parts[1:-1])))
            for person, folders in below.items():
                doubtful[person] |= folders if len(folders) > 1 else set()
        for person, folders in doubtful.items():
            if folders:
                self._warn(
                    self.folder / ANNOTATIONS / person,
                    f"is taken as one person, but has the same slide in its subfolders "
                    f"{listed(sorted(folders), 5)}. If those are different people, move each "
                    f"one's folder up into {ANNOTATIONS}/.",
                )

    def _warn(self, path: Path, text: str) -> None:
        self.warnings.append(f"{as_unicode(path)} {text}")


def open_slide(path: Path | str, options: SlideOptions = SlideOptions()) -> LocalSlide:
    """A slide, at the pixel size that the nearest slides.csv gives it, up to its study's own."""
    path = Path(path)
    folder = study_around(path, SLIDE_TABLE)
    tables = [one for one in _entries(folder) if one.name.lower() == SLIDE_TABLE]
    return _open(path, _settings_in(tables), options)


def study_around(slide: Path, *other_signs: str) -> Path:
    """The nearest folder above a slide with annotations/ or svgpcr.yaml; else its own folder."""
    folders = Path(os.path.abspath(slide)).parents  # noqa: PTH100 (a study's links stay links)
    signs = ANNOTATIONS, *CONFIG_NAMES, *other_signs
    found = (one.parent for at in folders for one in _entries(at) if one.name.lower() in signs)
    return next(found, folders[0])


def _entries(folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        yield from folder.iterdir()


def _open(path: Path, config: StudyConfig, options: SlideOptions) -> LocalSlide:
    return LocalSlide(path, config.slide_options(path.absolute().name, options))


def _settings_in(paths: Iterable[Path]) -> StudyConfig:
    return read_settings({as_unicode(one): _read(one, limits.SETTINGS_BYTES + 1) for one in paths})


def _is_our_output(path: Path) -> bool:
    """Whether a file starts as our maps do."""
    with suppress(StudyError):
        return bool(OUR_OUTPUT.search(_read(path, 4096)))
    return False


def _read(path: Path, at_most: int = -1) -> bytes:
    name = as_unicode(path)
    try:
        if at_most < 0:
            require_size(path.stat().st_size, name, limits.ANNOTATION_BYTES, AnnotationError)
        with path.open("rb") as file:
            return file.read(at_most)
    except OSError as error:
        raise StudyError(f"Cannot read {name}: {error.strerror}. Check that file.") from error
