"""Class tables: HistomicsTK's GTcodes, BCSS's gtruth_codes, or a list made in a spreadsheet."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePath

from svgpcr.annotations import limits
from svgpcr.annotations.text import folded, hex_color
from svgpcr.errors import StudyError
from svgpcr.study.config import ROI, ClassRule, StudyConfig
from svgpcr.tables import MissingHeaderError, read_csv

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt"})
TABLE_NAME = re.compile(
    r"(?i)(gt|gtruth|class|label|mask)?[-_ ]?codes?|classes|class.?(table|map)|label.?map"
)
LIKELY_NAME = re.compile(r"(?i).*[^a-z]codes?")
GT_CODE = re.compile(rb"(?i)gt.?code")
COLUMNS = {
    "label": ("group", "label", "class", "classname", "name"),
    "code": ("gtcode", "code", "pixelvalue", "value", "index", "id"),
    "color": ("color", "colour"),
    "is_roi": ("isroi",),
    "is_background": ("isbackgroundclass",),
}
YES, NO = ("1", "1.0", "1,0", "true", "yes", "y", "x"), ("", "0", "0.0", "0,0", "false", "no", "n")


def class_tables(files: Mapping[str, bytes]) -> list[str]:
    """Those so named, or with a GT_code column. Failing that, the likes of `tissue_codes`."""
    sure, likely = [], []
    for source, content in files.items():
        stem, start = PurePath(source).stem, content[:4096].replace(b"\0", b"")
        if TABLE_NAME.fullmatch(stem) or (GT_CODE.search(start) and _has_codes(content, source)):
            sure.append(source)
        elif LIKELY_NAME.fullmatch(stem):
            likely.append(source)
    return sure or [source for source in likely if _has_codes(files[source], source)]


def parse_class_table(content: bytes, source: str) -> StudyConfig:
    rules: list[ClassRule] = []
    owners: dict[int, str] = {}
    rois, undrawn = [], []
    for line in read_csv(content, source, COLUMNS, required=("label", "code")):
        place, row = line.place, line.cells
        name, code = row["label"], parse_code(row["code"])
        if not name or code is None:
            raise StudyError(
                f"{place}: a class needs a name and a whole number as its code, not {name!r} and "
                f"{row['code']!r}. Mend or remove that row."
            )
        if folded(owners.setdefault(code, name)) != folded(name):
            raise StudyError(f"{place}: code {code} is also {owners[code]!r}. Give it one class.")
        if len(owners) > limits.CLASSES:
            raise StudyError(f"{place}: this passes the limit of {limits.CLASSES} classes.")
        color = hex_color(row["color"])
        if row["color"] and not color:
            raise StudyError(
                f'{place}: {row["color"]!r} is no colour. Write it as #ff0000 or "rgb(255,0,0)".'
            )
        rules.append(ClassRule(name, color=color, codes=(code,)))
        rois += [name] * _is_set(row["is_roi"], place)
        undrawn += [name] * _is_set(row["is_background"], place)
    if len(undrawn) > 1:
        raise StudyError(f"{source} has {len(undrawn)} background classes. Keep one.")
    rules += [ClassRule(ROI, merge=tuple(rois))] * bool(rois)
    return StudyConfig(classes=tuple(rules), undrawn=undrawn[0] if undrawn else None)


def _has_codes(content: bytes, source: str) -> bool:
    with suppress(MissingHeaderError):
        rows = read_csv(content, source, COLUMNS, required=("label", "code"))
        return any(parse_code(row.cells["code"]) is not None for row in rows)
    return False


def parse_code(text: str) -> int | None:
    """A whole number, which a spreadsheet may have saved as 1.0."""
    match = re.fullmatch(r"\+?(-?\d{1,9})([.,]0{1,2})?", text)
    return int(match[1]) if match else None


def _is_set(text: str, place: str) -> bool:
    if folded(text) not in (*YES, *NO):
        raise StudyError(f"{place}: {text!r} is neither yes nor no. Write 1 or 0.")
    return folded(text) in YES
