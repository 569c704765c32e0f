"""slides.csv, which gives slides their patient and pixel size."""

import re
from itertools import product

from svgpcr.annotations.text import folded
from svgpcr.errors import StudyError
from svgpcr.options import MPP_RANGE
from svgpcr.slides.slide import is_believable
from svgpcr.study.config import SlideRow, slide_key
from svgpcr.tables import Row, read_csv

SLIDE_TABLE = "slides.csv"
COLUMNS = {
    "slide": ("slide", "slideid", "slidename", "filename", "file", "image"),
    "patient": ("patient", "patientid", "patientname", "subject", "subjectid"),
    "mpp": (
        *("mpp", "mppx", "pixelsize", "pixelsizeum", "pixelsizem"),
        *map("".join, product(("m", "um", "micron", "microns"), ("", "per"), ("px", "pixel"))),
    ),
}
"""Headings are matched by their Latin letters alone, so `mpx` is µm/px."""
MISSING = ("", "-", "na", "n/a", "#n/a", "nan", "none", "null")
"""How spreadsheets, R and pandas write that a value is not known."""


def parse_slide_table(content: bytes, source: str) -> dict[str, SlideRow]:
    """The rows, by `slide_key`."""
    rows: dict[str, SlideRow] = {}
    patients: dict[str, str] = {}
    for line in read_csv(content, source, COLUMNS, required=("slide",)):
        name = re.split(r"[/\\]", line.cells["slide"].rstrip("/\\"))[-1]
        if not name or line.overflows:
            raise StudyError(
                f"{line.place}: a row needs a slide's name, and no more cells than the header. "
                "Put quotes around any value with a comma in it."
            )
        patient = _given(line, "patient")
        row = SlideRow(name, patient and patients.setdefault(folded(patient), patient), _mpp(line))
        earlier = rows.setdefault(slide_key(name), row)
        if (earlier.patient, earlier.mpp) != (row.patient, row.mpp):
            raise StudyError(f"{line.place}: {name} has another row, which differs. Keep one.")
    return rows


def _given(line: Row, column: str) -> str | None:
    return None if folded(line.cells[column]) in MISSING else line.cells[column]


def _mpp(line: Row) -> float | None:
    if (text := _given(line, "mpp")) is None:
        return None
    # No pixel is a thousand µm wide, so a comma can only be a decimal one.
    number = re.fullmatch(r"\+?(\d*[.,]?\d+(e[-+]?\d+)?) ?([μu]m(/px)?)?", folded(text))
    if not number or not is_believable(mpp := float(number[1].replace(",", "."))):
        raise StudyError(
            f"{line.place}: {text!r} is no pixel size. Give micrometres per pixel, from "
            f"{MPP_RANGE[0]:g} to {MPP_RANGE[1]:g}, or leave the cell empty."
        )
    return mpp
