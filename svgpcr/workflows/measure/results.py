"""The measurements of many maps, as one table."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from svgpcr.display import data_frame, notebook_html
from svgpcr.errors import OptionError
from svgpcr.maps.areas import Areas
from svgpcr.maps.identity import region_name
from svgpcr.maps.stored import StoredMap
from svgpcr.maps.verdict import Verdict
from svgpcr.output import Result
from svgpcr.progress import Progress, silent
from svgpcr.tables import write_csv
from svgpcr.workflows.measure.ratios import Ratio
from svgpcr.workflows.measure.sheet import contact_sheet

if TYPE_CHECKING:
    import pandas as pd

TOTALS = "tissue", "unclassified"
ROWS_SHOWN = 20


@dataclass(frozen=True)
class Measured:
    stored: StoredMap
    patient: str | None
    areas: Areas | None
    """None where the slide has no shape to measure within."""
    margins: Mapping[str, float]
    """By class, how far its share's interval reaches each way; empty where it has none."""
    verdict: Verdict

    @property
    def totals_mm2(self) -> dict[str, float]:
        found = (self.areas.tissue_mm2, self.areas.unclassified_mm2) if self.areas else ()
        return dict(zip(TOTALS, found, strict=False))

    def interval(self, name: str) -> tuple[float, float]:
        share = self.areas.shares.get(name, math.nan) if self.areas else math.nan
        low, high = (share + sign * self.margins.get(name, math.nan) for sign in (-1, 1))
        return max(low, 0), min(high, 1)  # In this order, NaN stays.

    def value_of(self, ratio: Ratio) -> float:
        return ratio.of({**self.totals_mm2, **(self.areas.classes_mm2 if self.areas else {})})


@dataclass(frozen=True, repr=False)
class Measurements:
    rows: Sequence[Measured]
    classes: Sequence[str]
    ratios: Sequence[Ratio] = ()
    within: str | None = None
    warnings: Sequence[str] = ()

    def __post_init__(self) -> None:
        header = [column for column, _ in self._cells(self.rows[0])]
        for ratio in self.ratios:
            if header.count(ratio.name) > 1:
                raise OptionError(f"There is already a column {ratio.name}. Rename that ratio.")

    def __str__(self) -> str:
        doubtful = sum(bool(row.verdict.doubts) for row in self.rows)
        return f"{len(self.rows)} map(s), {doubtful} doubtful"

    def __repr__(self) -> str:
        return f"<Measurements of {self}>"

    def _repr_html_(self) -> str:
        header, rows = self.table()
        shown = [["" if cell is None else cell for cell in row] for row in rows[:ROWS_SHOWN]]
        more = [f"The first {ROWS_SHOWN} are shown."] if rows[ROWS_SHOWN:] else []
        return notebook_html(str(self), [header, *shown], [*more, *self.warnings])

    def to_frame(self) -> "pd.DataFrame":
        return data_frame(*self.table())

    def table(self) -> tuple[list[str], list[list[object]]]:
        """The header and the rows. What cannot be known is None."""
        rows = [dict(self._cells(row)) for row in self.rows]
        unused = {"patient"} if not any(row.patient for row in self.rows) else set()
        if not any(row.margins for row in self.rows):
            unused |= {f"{_column(c)}_share_{end}" for c in self.classes for end in ("low", "high")}
        header = [column for column in rows[0] if column not in unused]
        return header, [[row[column] for column in header] for row in rows]

    def write(
        self, path: Path | str, sheet: bool = True, progress: Progress = silent
    ) -> list[Path]:
        """Writes the table to `path`, and the contact sheet beside it."""
        table = Path(path).expanduser()
        page = table.with_suffix(".html")
        with measurements_result(table, sheet).writing() as draft:
            write_csv(draft / table.name, *self.table())
            if sheet:
                (draft / page.name).write_text(contact_sheet(self, progress), encoding="utf-8")
        return [table, page] if sheet else [table]

    def _cells(self, row: Measured) -> Iterator[tuple[str, object]]:
        stored, areas = row.stored, row.areas or Areas({}, math.nan)
        yield from {"slide": stored.slide, "patient": row.patient}.items()
        yield "model", stored.mark.get("model")
        figures = [(f"{name}_mm2", row.totals_mm2.get(name)) for name in TOTALS]
        figures += [(f"{_column(c)}_mm2", areas.classes_mm2.get(c)) for c in self.classes]
        for name in self.classes:
            column, (low, high) = f"{_column(name)}_share", row.interval(name)
            figures += [(column, areas.shares.get(name)), (f"{column}_low", low)]
            figures += [(f"{column}_high", high)]
        for column, value in [*figures, *((one.name, row.value_of(one)) for one in self.ratios)]:
            yield column, None if value is None or math.isnan(value) else round(value, 8)
        yield from {"verdict": row.verdict.word, "reasons": " ".join(row.verdict.reasons)}.items()
        yield "region", stored.region and region_name(stored.region).removeprefix("region-")
        yield from {"as_annotator": stored.mark.get("as"), "map": stored.name}.items()


def measurements_result(path: Path, sheet: bool) -> Result:
    if path.suffix.lower() in (".html", ".xlsx") or not path.name:
        raise OptionError(f"The table cannot be called {path}. Give -o a name that ends in .csv.")
    return Result(path, [path.with_suffix(".html").name] if sheet else [])


def _column(name: str) -> str:
    """A class may be called as one of the totals is."""
    return f"{name}_class" if name in TOTALS else name
