"""Tables, as CSV files and as plain text."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from svgpcr.output import written_whole


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Names in the first column, set left, and figures in the others, set right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
    )


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes a table in which no text can be taken for a formula by a spreadsheet."""
    with written_whole(path) as draft, draft.open("w", encoding="utf-8", newline="") as table:
        csv.writer(table).writerows(map(_as_text, row) for row in (header, *rows))


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
