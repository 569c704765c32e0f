"""A study's consensus, as maps and tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from svgpcr.display import data_frame, notebook_html, significant
from svgpcr.errors import OptionError
from svgpcr.progress import Progress, silent
from svgpcr.study.warnings import listed
from svgpcr.tables import aligned, write_csv
from svgpcr.trained.model import TissueModel
from svgpcr.workflows.consensus.agreement import Agreement
from svgpcr.workflows.consensus.files import check_folder, tables_result
from svgpcr.workflows.consensus.truth import ConsensusMap, Truth

if TYPE_CHECKING:
    import pandas as pd

Table = tuple[Sequence[str], Sequence[Sequence[object]]]
"""A header, and rows."""

DICE_HEADER = (
    *("annotator_a", "annotator_b", "class", "dice", "low", "high"),
    *("area_mm2", "patients", "whole_slide_dice"),
)
ALPHA_HEADER = "class", "alpha", "low", "high", "patients"
ALL_CLASSES = "(all)"


@dataclass(frozen=True, repr=False)
class Consensus:
    """It holds no map, as a study may have thousands. `map` makes one again, from the cache."""

    truth: Truth
    agreement: Agreement
    areas_mm2: Mapping[str, Mapping[str, float]]
    """By slide and class."""
    warnings: Sequence[str] = ()

    def __repr__(self) -> str:
        alpha = self.agreement.alphas[0].alpha
        agreed = "" if math.isnan(alpha) else f"; alpha {alpha:.2f}"
        return f"<Consensus on {self._extent()}{agreed}>"

    def _repr_html_(self) -> str:
        notes = [self._basis(), *self.warnings]
        return notebook_html(f"Consensus on {self._extent()}", self._overview(), notes)

    @property
    def model(self) -> TissueModel:
        return self.truth.model

    def map(self, slide: str, progress: Progress = silent) -> ConsensusMap:
        """One slide's polygons, labels and probabilities."""
        if slide not in self.areas_mm2:
            known = listed(list(self.areas_mm2), 6)
            raise OptionError(f"There is no consensus on {slide!r}. The slides are {known}.")
        return self.truth.map(slide, progress)

    def to_frame(self, table: str = "areas") -> "pd.DataFrame":
        """The `areas` of each slide and class, each pair's `dice`, or each class's `alpha`."""
        if table not in (tables := self._tables()):
            raise OptionError(f"There is no table {table!r}; choose from {', '.join(tables)}.")
        return data_frame(*tables[table])

    def summary(self) -> str:
        return f"Consensus on {self._extent()}.\n\n{aligned(self._overview())}\n\n{self._basis()}"

    def write(self, folder: Path | str, progress: Progress = silent) -> list[Path]:
        """Writes the files that `svgpcr consensus` does, and returns their paths."""
        folder = Path(folder).expanduser()
        check_folder(folder, self.truth.slides.values())
        maps = [path for name in self.areas_mm2 for path in self.map(name, progress).save(folder)]
        return maps + self.write_tables(folder)

    def write_tables(self, folder: Path) -> list[Path]:
        tables = {f"{name}.csv": one for name, one in self._tables().items() if name != "areas"}
        with tables_result(folder).writing() as draft:
            for name, (header, rows) in tables.items():
                write_csv(draft / name, header, ([*map(_as_written, row)] for row in rows))
        return [folder / name for name in tables]

    def _tables(self) -> dict[str, Table]:
        areas = [(slide, *one) for slide, by in self.areas_mm2.items() for one in by.items()]
        alphas = [(name or ALL_CLASSES, *figures) for name, *figures in self.agreement.alphas]
        return {
            "areas": (("slide", "class", "area_mm2"), areas),
            "dice": (DICE_HEADER, self.agreement.dice),
            "alpha": (ALPHA_HEADER, alphas),
        }

    def _extent(self) -> str:
        return f"{significant(self._area_mm2(''))} mm² of {len(self.areas_mm2)} slide(s)"

    def _area_mm2(self, name: str) -> float:
        """Of one class, or of all."""
        return sum(by.get(name, 0) if name else sum(by.values()) for by in self.areas_mm2.values())

    def _overview(self) -> list[list[str]]:
        rows = [
            [
                name or ALL_CLASSES,
                significant(self._area_mm2(name), 4),
                "" if math.isnan(alpha) else f"{alpha:.2f}",
                "" if math.isnan(low) else f"{low:.2f} to {high:.2f}",
            ]
            for name, alpha, low, high, _ in self.agreement.alphas
        ]
        return [["Class", "Area (mm²)", "Alpha", "95% interval"], *rows]

    def _basis(self) -> str:
        if not (shared_mm2 := self.agreement.shared_mm2):
            return "No two people drew on the same spot, so their agreement is unknown."
        shared = significant(shared_mm2)
        return f"Krippendorff's alpha is of the {shared} mm² that two or more people drew."


def _as_written(cell: object) -> object:
    if isinstance(cell, float):
        return "" if math.isnan(cell) else round(cell, 6)
    return cell
