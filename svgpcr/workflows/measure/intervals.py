"""Intervals for a new slide's shares, from the errors on held-out patients.

They are split conformal intervals. With n patients, the margin is the least absolute error that
0.9 (n + 1) of them stay within, so they cover 90% of slides from new patients of the same kind,
whatever the errors' distribution. A patient's slides share one vote.
"""

import csv
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from svgpcr.errors import OptionError

COVERAGE = 0.9
LEAST_PATIENTS = 9
"""With fewer, not even the largest error would be passed as rarely as one time in ten."""
STAND_INS = "svgpcr", "svgp-gold"
"""The methods whose folds stand in for a trained model. The second needs no crowd."""

Row = Mapping[str, str]


def read_errors(evaluation: Path) -> list[Row]:
    """The rows of an evaluation's by_slide.csv in which the truth covers a whole slide."""
    path = evaluation / "by_slide.csv"
    try:
        rows = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())
        return [row for row in rows if row["truth"] == row["drawn_in_full"] == "True"]
    except (OSError, ValueError, LookupError, csv.Error) as error:
        raise OptionError(
            f"{path} is missing, or not as `svgpcr evaluate` wrote it. Run that with --truth."
        ) from error


def share_margins(errors: Sequence[Row], model: str, classes: Collection[str]) -> dict[str, float]:
    """By class, from the errors of that very model or of cross-validation. Empty if too few."""
    by_source = defaultdict(list)
    for row in errors:
        by_source[row["model"] or row["method"]].append(row)
    rows = next((by_source[source] for source in (model, *STAND_INS) if source in by_source), [])
    patients = [row["patient"].casefold() or (row["slide"],) for row in rows]
    columns = {name: f"share_error({name})" for name in classes}
    if len(set(patients)) < LEAST_PATIENTS or not set(columns.values()) <= rows[0].keys():
        return {}
    # A slide that was left wholly unclassified has no shares, and counts as the worst error.
    return {
        name: margin([abs(float(row[column] or 1)) for row in rows], patients)
        for name, column in columns.items()
    }


def margin(errors: Sequence[float], patients: Sequence[object]) -> float:
    """From each slide's absolute error, and its patient."""
    slides, order = Counter(patients), np.argsort(errors)
    votes = np.cumsum([1 / slides[patients[index]] for index in order])
    enough = np.flatnonzero(votes >= COVERAGE * (len(slides) + 1) - 1e-9)
    return errors[order[enough[0]]] if len(enough) else math.inf
