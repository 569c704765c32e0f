"""The outcome of an evaluation, as tables, text and files."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from svgpcr.display import data_frame, notebook_html
from svgpcr.errors import OptionError
from svgpcr.grid import Bounds
from svgpcr.model.votes import Floats
from svgpcr.slides.slide import Pixels
from svgpcr.tables import aligned
from svgpcr.workflows.evaluate.files import evaluation_result, write_files
from svgpcr.workflows.evaluate.held_out import SlideScore
from svgpcr.workflows.evaluate.imitation import Imitation
from svgpcr.workflows.evaluate.metrics import Estimate, mean_known, over_people

if TYPE_CHECKING:
    import pandas as pd

Table = tuple[list[str], Sequence[Sequence[object]]]

TITLES = {
    "f1": "F1",
    "accuracy": "Accuracy",
    "log_loss": "Log loss",
    "auc": "AUC",
    "dice": "Dice",
    "calibration_error": "Calibration error",
}
AGREEMENT_TITLES = {"agreement": "Agreement", "lowest_agreement": "Lowest agreement"}
"""They lead where there is no truth: pooled scores then reward copying whoever drew the most."""
IMITATION_TITLE = "Dice against each person's held-out drawing of the shared regions:"


@dataclass(frozen=True, repr=False)
class Evaluation:
    scores: Mapping[str, Mapping[str, Estimate]]
    """By method, then by the columns of results.csv."""
    imitation: Imitation | None
    colors: Mapping[str, str]
    """By class, in the model's order."""
    folds: Sequence[Mapping[str, Bounds]]
    """For each, the bounds of what was tested on each slide."""
    notes: Sequence[str]
    """How the study was split and scored, and what was left out."""
    by_slide: Mapping[str, Sequence[SlideScore]] = field(default_factory=dict)
    """By method."""
    by_annotator: Mapping[str, Mapping[str, Floats]] = field(default_factory=dict)
    """By method and annotator, each class's Dice. It is empty where there is a truth."""
    model_hash: str | None = None
    """That of a saved model that was scored."""

    def __repr__(self) -> str:
        name = "agreement" if self.by_annotator else "dice"
        each = (f"{method} {scores[name].value:.3f}" for method, scores in self.scores.items())
        return f"<Evaluation, {name}: {', '.join(each)}>"

    def _repr_html_(self) -> str:
        scores = notebook_html("Scores on held-out tissue", self._score_rows(), self.notes)
        if not self.imitation:
            return scores
        return scores + notebook_html(IMITATION_TITLE, [*self._imitation_rows(self.imitation)])

    @property
    def titles(self) -> dict[str, str]:
        """Of the scores that are shown."""
        return AGREEMENT_TITLES | {"log_loss": TITLES["log_loss"]} if self.by_annotator else TITLES

    @property
    def pictures(self) -> Sequence[Mapping[str, Pixels]]:
        return self.imitation.pictures if self.imitation else ()

    def to_frame(self, table: str = "results") -> "pd.DataFrame":
        """One of the tables that `write` writes, by the stem of its file."""
        if table not in (tables := self.tables()):
            raise OptionError(f"There is no table {table!r}; choose from {', '.join(tables)}.")
        return data_frame(*tables[table])

    def write(self, folder: Path | str) -> list[Path]:
        """Replaces an earlier evaluation's files, unless any was edited."""
        return evaluation_result(Path(folder).expanduser()).write(partial(write_files, self))

    def summary(self) -> str:
        parts = [aligned(self._score_rows())]
        if self.imitation:
            parts += [IMITATION_TITLE, aligned([*self._imitation_rows(self.imitation)])]
        return "\n\n".join([*parts, "\n".join(textwrap.fill(note, 100) for note in self.notes)])

    def tables(self) -> dict[str, Table]:
        tables = {"results": self._results_table(), "by_slide": self._slide_table()}
        if self.by_annotator:
            tables["by_annotator"] = self._annotator_table()
        if self.imitation:
            tables["imitation"] = self._imitation_table(self.imitation)
        return tables | {"folds": self._folds_table()}

    def _each_class(self, *scores: str) -> list[str]:
        return [f"{score}({name})" for score in scores for name in self.colors]

    def _score_rows(self) -> list[list[str]]:
        rows = [
            [method, *(_shown(scores[name]) for name in self.titles)]
            for method, scores in self.scores.items()
        ]
        return [["Method", *self.titles.values()], *rows]

    def _results_table(self) -> Table:
        names = [*(AGREEMENT_TITLES if self.by_annotator else ()), *TITLES]
        names += self._each_class("dice")
        header = ["method", *names, *(f"{name}_{end}" for name in names for end in ("low", "high"))]
        rows = []
        for method, scores in self.scores.items():
            values = [scores[name].value for name in names]
            ends = [end for name in names for end in (scores[name].low, scores[name].high)]
            rows.append([method, *map(_cell, values + ends)])
        return header, rows

    def _slide_table(self) -> Table:
        header = ["method", "model", "slide", "patient", "annotator", "truth", "drawn_in_full"]
        header += ["dice", *self._each_class("dice", "drawn_share", "mapped_share", "share_error")]
        rows = []
        for method, slides in self.by_slide.items():
            for one in slides:
                names = method, self.model_hash, one.slide, one.patient, one.annotator
                shares = [*one.drawn_share, *one.mapped_share, *one.mapped_share - one.drawn_share]
                figures = [*_with_mean(one.dice), *map(_cell, shares)]
                rows.append([*names, not self.by_annotator, one.is_drawn_in_full, *figures])
        return header, rows

    def _annotator_table(self) -> Table:
        return ["method", "annotator", "dice", *self._each_class("dice")], [
            [method, person, *_with_mean(dice)]
            for method, people in self.by_annotator.items()
            for person, dice in people.items()
        ]

    def _folds_table(self) -> Table:
        return ["fold", "slide", "left", "top", "right", "bottom"], [
            [number, slide, *map(round, bounds)]
            for number, fold in enumerate(self.folds, 1)
            for slide, bounds in fold.items()
        ]

    def _imitation_table(self, imitation: Imitation) -> Table:
        names = ["dice", *self._each_class("dice")]
        header = ["row", "annotator", *names, *(f"plain_{name}" for name in names)]
        scores = np.array([[*one.imitated, *one.plain] for one in imitation.people.values()])
        means = np.transpose([astuple(over_people(column)) for column in scores.T])
        rows = [
            *(("person", *row) for row in zip(imitation.people, scores, strict=True)),
            *zip(("mean", "low", "high"), [""] * 3, means, strict=True),
        ]
        if imitation.truth is not None:
            rows.append(("truth", "", np.tile(imitation.truth, 2)))
        return header, [[kind, name, *map(_cell, values)] for kind, name, values in rows]

    def _imitation_rows(self, imitation: Imitation) -> Iterator[list[str]]:
        yield ["Annotator", "Plain prediction", "As that person", *self.colors]
        scores = np.array([[one.plain[0], *one.imitated] for one in imitation.people.values()])
        for person, row in zip(imitation.people, scores, strict=True):
            yield [person, *(_shown(Estimate(value)) for value in row)]
        yield ["Mean over people", *(_shown(over_people(column)) for column in scores.T)]
        if imitation.truth is not None:
            row = imitation.truth[[0, *range(len(imitation.truth))]]
            yield ["The truth", *(_shown(Estimate(value)) for value in row)]


def _shown(estimate: Estimate) -> str:
    value, low, high = astuple(estimate)
    if math.isnan(low):
        return "-" if math.isnan(value) else f"{value:.3f}"
    return f"{value:.3f} ({low:.3f}-{high:.3f})"


def _with_mean(dice: Floats) -> list[float | None]:
    return [*map(_cell, [*mean_known(dice[None]), *dice])]


def _cell(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), 4)
