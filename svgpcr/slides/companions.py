"""Slides that are kept in several files: MRXS, VMS and DICOM."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

VMS_FILE = re.compile(rb"(?m)^(?:ImageFile[^=]*|MapFile|OptimisationFile|MacroImage)=(.+?)\s*$")
SERIES_UID = 0x0020_000E


def companions(path: Path) -> list[Path]:
    """The further files that the slide in the file `path` is read from."""
    suffix = path.suffix.lower()
    if suffix == ".mrxs":
        return sorted(file for file in path.with_suffix("").iterdir() if file.is_file())
    if suffix in (".vms", ".vmu"):
        return [path.parent / os.fsdecode(name) for name in VMS_FILE.findall(path.read_bytes())]
    if is_dicom(path):
        own = next(series for series in dicom_series(dicom_in(path.parent, path)) if path in series)
        return [file for file in own if file != path]
    return []


def is_dicom(path: Path) -> bool:
    """By its extension or, since archives often give it none, by its signature."""
    if re.match(r"\.[A-Za-z]", path.suffix):
        return path.suffix.lower() == ".dcm"
    with suppress(OSError):
        if path.is_file() and path.name != "DICOMDIR":
            with path.open("rb") as file:
                return file.read(132)[128:] == b"DICM"
    return False


def dicom_in(folder: Path, *also: Path) -> list[Path]:
    return sorted({*filter(is_dicom, folder.glob("[!.]*")), *also})


def dicom_series(files: Iterable[Path]) -> list[list[Path]]:
    """The files of each slide. One that cannot be read goes with the first slide."""
    from pydicom.filereader import read_partial

    series, unreadable = defaultdict(list), []
    for path in sorted(files):
        try:
            with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
                start = read_partial(file, stop_when=lambda tag, *_: tag > SERIES_UID)
                series[str(start.SeriesInstanceUID)].append(path)
        except Exception:  # pydicom has exceptions of many kinds.
            unreadable.append(path)
    first, *others = series.values() or [[]]
    return [first + unreadable, *others]
