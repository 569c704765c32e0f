"""Class tables: HistomicsTK's GTcodes, BCSS's gtruth_codes, or a list made in a spreadsheet."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from io import StringIO
from pathlib import PurePath

from svgpcr.annotations import limits
from svgpcr.annotations.text import decoded, folded, hex_color, tidy
from svgpcr.errors import StudyError
from svgpcr.study.config import ROI, ClassRule, StudyConfig

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt"})
TABLE_NAME = re.compile(r".*codes?|classes|class.?(table|map)|label.?map", re.IGNORECASE)
COLUMNS = {
    "name": ("group", "label", "class", "classname", "name"),
    "code": ("gtcode", "code", "pixelvalue", "value", "index", "id"),
    "color": ("color", "colour"),
    "is_roi": ("isroi",),
    "is_background": ("isbackgroundclass",),
}
"""The headings that each column may have, the best first, with letters alone."""
YES, NO = ("1", "1.0", "1,0", "true", "yes", "y", "x"), ("", "0", "0.0", "0,0", "false", "no", "n")


def parse_class_table(content: bytes, source: str) -> StudyConfig | None:
    """The classes in a table, or None for a file that neither its name nor GT_code marks as one."""
    is_named = TABLE_NAME.fullmatch(PurePath(source).stem)
    if not is_named and not re.search(rb"(?i)gt.?code", content[:4096].replace(b"\0", b"")):
        return None
    rules: list[ClassRule] = []
    owners: dict[int, str] = {}
    rois, undrawn = [], []
    for line, row in _rows(decoded(content, source, limits.SETTINGS_BYTES, StudyError), source):
        place, name, code = f"{source}, line {line}", row["name"], parse_code(row["code"])
        if not name or code is None:
            raise StudyError(
                f"{place}: a class needs a name and a whole number as its code, not {name!r} and "
                f"{row['code']!r}. Mend or remove that row."
            )
        if folded(owners.setdefault(code, name)) != folded(name):
            raise StudyError(f"{place}: code {code} is also {owners[code]!r}. Give it one class.")
        if len(owners) > limits.CLASSES:
            raise StudyError(f"{place}: this passes the limit of {limits.CLASSES} classes.")
        color = hex_color(row.get("color", ""))
        if row.get("color") and not color:
            raise StudyError(
                f'{place}: {row["color"]!r} is no colour. Write it as #ff0000 or "rgb(255,0,0)".'
            )
        rules.append(ClassRule(name, color=color, codes=(code,)))
        rois += [name] * _is_set(row.get("is_roi", ""), place)
        undrawn += [name] * _is_set(row.get("is_background", ""), place)
    if len(undrawn) > 1:
        raise StudyError(f"{source} has {len(undrawn)} background classes. Keep one.")
    rules += [ClassRule(ROI, merge=tuple(rois))] * bool(rois)
    return StudyConfig(classes=tuple(rules), undrawn=undrawn[0] if undrawn else None)


def parse_code(text: str) -> int | None:
    """A whole number, which a spreadsheet may have saved as 1.0."""
    match = re.fullmatch(r"\+?(-?\d{1,9})([.,]0{1,2})?", text)
    return int(match[1]) if match else None


def _is_set(text: str, place: str) -> bool:
    if folded(text) not in (*YES, *NO):
        raise StudyError(f"{place}: {text!r} is neither yes nor no. Write 1 or 0.")
    return folded(text) in YES


def _rows(text: str, source: str) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows under the header, which is the first that any separator splits into headings."""
    for separator in ",;\t|":
        reader = csv.reader(StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        columns: Mapping[str, int] = {}
        try:
            for cells in reader:
                if heading := _columns(cells):
                    columns = heading
                elif columns and any(map(tidy, cells)) and not _is_comment(cells):
                    padded = [*map(tidy, cells), *[""] * max(columns.values())]
                    yield reader.line_num, {key: padded[at] for key, at in columns.items()}
        except csv.Error as error:
            raise StudyError(
                f"{source}, line {reader.line_num}: {error}. Save the table again as CSV."
            ) from error
        if columns:
            return
    raise StudyError(
        f"{source} has no header that names a class column (label or group) and a code column "
        "(code or GT_code). Add one, or rename the file if it is not the class table."
    )


def _is_comment(cells: Sequence[str]) -> bool:
    return cells[0].startswith("# ")


def _columns(cells: Sequence[str]) -> dict[str, int]:
    """Where each column is, if this row is a header."""
    headings = [re.sub("[^a-z]", "", folded(cell)) for cell in cells]
    found = {
        column: headings.index(name)
        for column, names in COLUMNS.items()
        for name in reversed(names)
        if name in headings
    }
    return found if {"name", "code"} <= found.keys() else {}
