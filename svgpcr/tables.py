"""Tables, as CSV files and as plain text."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from svgpcr.annotations import limits
from svgpcr.annotations.text import decoded, folded, tidy
from svgpcr.errors import StudyError
from svgpcr.output import written_whole

SEPARATORS = ",;\t|"
FORMULA_STARTS = ("=", "+", "-", "@")


class MissingHeaderError(StudyError):
    """No row of a table names the columns that it needs."""


@dataclass(frozen=True)
class Row:
    place: str
    """The file and line, for messages."""
    cells: Mapping[str, str]
    """The text of every column that was asked for; empty where the table has none."""
    overflows: bool
    """Whether it is longer than the header, as when a comma in a cell was not put in quotes."""


def read_csv(
    content: bytes,
    source: str,
    columns: Mapping[str, Sequence[str]],
    required: Collection[str],
    limit_bytes: int = limits.SETTINGS_BYTES,
) -> list[Row]:
    """The rows of a table, however a spreadsheet saved it.

    `columns` gives the headings that each column may have, the best first, in lower-case letters
    alone. The header is the first row in which some separator finds the `required` columns.
    Titles above it, empty rows, comments and other columns are passed over.
    """
    text = decoded(content, source, limit_bytes, StudyError)
    for separator in SEPARATORS:
        rows, places, width = [], dict[str, int](), 0
        for place, cells in _lines(text, separator, source):
            if {*required, *places} <= (found := _headings(cells, columns)).keys():
                places, width = found, len(cells)
            elif places and any(cells) and not cells[0].startswith("# "):
                given = {key: cells[at] for key, at in places.items() if at < len(cells)}
                rows.append(Row(place, dict.fromkeys(columns, "") | given, any(cells[width:])))
        if places:
            return rows
    raise MissingHeaderError(
        f"{source} has no header with the column(s) {', '.join(required)}. "
        "Add one, or rename the file if it is another kind of table."
    )


def _lines(text: str, separator: str, source: str) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield f"{source}, line {reader.line_num}", [_as_typed(tidy(cell)) for cell in cells]
    except csv.Error as error:
        raise StudyError(
            f"{source}, line {reader.line_num}: {error}. Save the table again as CSV."
        ) from error


def _headings(cells: Sequence[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """Where each column is, if this row is a header. A unit in brackets is no part of a heading."""
    headings = [re.sub(r"\(.*?\)|\[.*?\]|[^a-z\d]", "", folded(cell)) for cell in cells]
    return {
        column: headings.index(name)
        for column, names in columns.items()
        for name in reversed(names)
        if name in headings
    }


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes a table in which no text can be taken for a formula by a spreadsheet."""
    with written_whole(path) as draft, draft.open("w", encoding="utf-8", newline="") as table:
        csv.writer(table).writerows(map(_as_text, row) for row in (header, *rows))


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def _as_typed(cell: str) -> str:
    """Undoes `_as_text`."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Names in the first column, set left, and figures in the others, set right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
    )
