"""The outcome of an evaluation, as tables, text and files."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from svgpcr.grid import Bounds
from svgpcr.output import written_whole
from svgpcr.tables import aligned, write_csv
from svgpcr.workflows.evaluate.figures import draw_pictures, draw_scores
from svgpcr.workflows.evaluate.imitation import Imitation, over_people
from svgpcr.workflows.evaluate.metrics import Estimate

Table = tuple[list[str], Sequence[Sequence[object]]]

IMITATION_FILES = "imitation.csv", "imitation.png", "imitation.svg"
TITLES = {
    "f1": "F1",
    "accuracy": "Accuracy",
    "log_loss": "Log loss",
    "auc": "AUC",
    "dice": "Dice",
    "calibration_error": "Calibration error",
}


@dataclass(frozen=True)
class Evaluation:
    scores: Mapping[str, Mapping[str, Estimate]]
    """By method, then by the names in `TITLES` and `dice(CLASS)`."""
    imitation: Imitation | None
    colors: Mapping[str, str]
    """By class, in the model's order."""
    held_out: Sequence[Mapping[str, Bounds]]
    """For each fold, the bounds of what was tested on each slide."""
    notes: Sequence[str]
    """How the study was split and scored, and what was left out."""

    def write(self, folder: Path) -> list[Path]:
        """`results.csv` comes last, so where it is new, all the rest is too."""
        with written_whole(folder / "summary.txt") as draft:
            draft.write_text(self.summary() + "\n", encoding="utf-8")
        draw_scores(folder / "results.png", self.scores, TITLES)
        for earlier in IMITATION_FILES:
            (folder / earlier).unlink(missing_ok=True)
        if self.imitation:
            table, *pictures = (folder / name for name in IMITATION_FILES)
            write_csv(table, *self._imitation_table(self.imitation))
            for picture in pictures:
                draw_pictures(picture, self.imitation.pictures, self.colors)
        write_csv(folder / "folds.csv", *self._folds_table())
        write_csv(folder / "results.csv", *self._results_table())
        names = "results.csv", "results.png", *IMITATION_FILES, "folds.csv", "summary.txt"
        return [folder / name for name in names if (folder / name).exists()]

    def summary(self) -> str:
        rows = [
            [method, *(_shown(scores[name]) for name in TITLES)]
            for method, scores in self.scores.items()
        ]
        parts = [aligned([["Method", *TITLES.values()], *rows])]
        if self.imitation:
            parts.append("Dice against each person's held-out drawing of the shared regions:")
            parts.append(aligned(list(self._imitation_rows(self.imitation))))
        return "\n\n".join([*parts, "\n".join(textwrap.fill(note, 100) for note in self.notes)])

    def _results_table(self) -> Table:
        names = [*TITLES, *(f"dice({name})" for name in self.colors)]
        header = ["method", *names, *(f"{name}_{end}" for name in names for end in ("low", "high"))]
        rows = []
        for method, scores in self.scores.items():
            values = [scores[name].value for name in names]
            ends = [end for name in names for end in (scores[name].low, scores[name].high)]
            rows.append([method, *map(_cell, values + ends)])
        return header, rows

    def _folds_table(self) -> Table:
        return ["fold", "slide", "left", "top", "right", "bottom"], [
            [number, slide, *map(round, bounds)]
            for number, fold in enumerate(self.held_out, 1)
            for slide, bounds in fold.items()
        ]

    def _imitation_table(self, imitation: Imitation) -> Table:
        names = ["dice", *(f"dice({name})" for name in self.colors)]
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


def _cell(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), 4)
