"""Which files are slides, and what they are called. This module imports no decoder."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath

from svgpcr.errors import StudyError
from svgpcr.output import results_in
from svgpcr.slides.companions import companions, dicom_series, is_dicom

SLIDE_SUFFIXES = frozenset(
    {".svs", ".tif", ".tiff", ".btf", ".tf2", ".tf8", ".qptiff", ".png", ".jpg", ".jpeg"}
    | {".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu", ".czi", ".dcm", ".svslide"}
)
UNSUPPORTED = {
    ".vsi": "Olympus VSI",
    ".isyntax": "Philips iSyntax",
    ".i2syntax": "Philips iSyntax",
    ".kfb": "KFBIO",
    ".sdpc": "Sqray SDPC",
    ".tmap": "UNIC TMAP",
    ".mds": "Motic MDS",
    ".mdsx": "Motic MDS",
    ".nd2": "Nikon ND2",
    ".lif": "Leica LIF",
}
"""Formats of slides that have to be converted first."""
ANNOTATIONS = "annotations"
"""The folder of a study whose images are masks."""
MAP_ENDINGS = (".labels.tiff", ".probabilities.tiff", ".uncertainty.tiff", ".overlay.png")
CLUTTER = frozenset({"__macosx", "thumbs.db", "desktop.ini"})


def as_unicode(name: str | PurePath) -> str:
    """A file's name as text that can be printed and stored. Bytes outside UTF-8 are Latin-1."""
    return re.sub("[\udc80-\udcff]", lambda byte: chr(ord(byte[0]) - 0xDC00), str(name))


def stem_of(name: str) -> str:
    """A slide's name without its extension. A DICOM folder may be called 1.2.840, and has none."""
    return re.sub(r"(?<=.)\.[A-Za-z]\w*$", "", as_unicode(PurePath(name).name))


def bare_name(name: str) -> str:
    """What `case`, `case.ome` and `case.ome.tif` have in common."""
    while PurePath(name).suffix.lower() in {".ome", *SLIDE_SUFFIXES, *UNSUPPORTED}:
        name = PurePath(name).stem
    return as_unicode(name)


def is_slide(path: Path) -> bool:
    """Whether `path` stands for one slide, as a file or a DICOM folder does."""
    return not path.is_dir() or slides_in(path) == [path]


def slides_in(folder: Path) -> list[Path]:
    """The slides in a folder and its subfolders, in order."""
    return slides_among(path for path in files_in(folder) if not within_annotations(path, folder))


def slides_among(files: Iterable[Path]) -> list[Path]:
    """Leaves out our own maps, the further files of a slide, and originals of converted slides."""
    images, dicom, unsupported = set(), defaultdict(list), []
    results = cache(results_in)
    for path in files:
        suffix = path.suffix.lower()
        if is_dicom(path):
            dicom[path.parent].append(path)
        elif path.name.lower().endswith(MAP_ENDINGS) or path in results(path.parent):
            continue
        elif suffix in SLIDE_SUFFIXES:
            images.add(path)
        elif suffix in UNSUPPORTED:
            unsupported.append(path)
    for image in list(images):
        with suppress(OSError):  # That slide is refused, with the reason, when it is opened.
            images -= set(companions(image))
    occupied = {parent for image in images for parent in image.parents}
    occupied |= {parent for folder in dicom for parent in folder.parents}
    for folder, members in dicom.items():
        firsts = [series[0] for series in dicom_series(members)]
        images |= {folder} if len(firsts) == 1 and folder not in occupied else set(firsts)
    names = {bare_name(image.name) for image in images}
    return sorted([*images, *(path for path in unsupported if bare_name(path.name) not in names)])


def within_annotations(path: Path, study: Path) -> tuple[str, ...]:
    """The rest of a path that lies in a study's annotations folder."""
    first, *rest = path.relative_to(study).parts
    return tuple(rest) if first.lower() == ANNOTATIONS else ()


def files_in(folder: Path) -> Iterator[Path]:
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
        name for name in names if name.strip()[:1] not in ".~" and name.lower() not in CLUTTER
    )
