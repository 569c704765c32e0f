"""Intervals for a new slide's shares, from the errors on held-out patients.

They are split conformal intervals. With n slides, the margin is the least absolute error that
0.9 (n + 1) of them stay within, so they cover 90% of new slides of the same kind, whatever the
errors' distribution. In that count, every patient's slides together weigh the same.
"""

import csv
import math
import re
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from svgpcr.errors import OptionError

COVERAGE = 0.9
LEAST_PATIENTS = 9
"""With fewer, not even the largest error would be passed as rarely as one time in ten."""
BOOLEANS = {"true": True, "false": False}
STAND_INS = "svgpcr", "svgp-gold"
"""The methods whose folds stand in for a trained model. The second needs no crowd."""


@dataclass(frozen=True)
class SlideErrors:
    source: str
    """The hash of a saved model, or a method that was cross-validated."""
    patient: Hashable
    errors: Mapping[str, float]
    """By class, the absolute error of its share."""


def read_errors(evaluation: Path) -> list[SlideErrors]:
    """The rows of an evaluation's by_slide.csv in which the truth covers a whole slide."""
    path = evaluation / "by_slide.csv"
    try:
        rows = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())
        return [_parsed(row) for row in rows if row["truth"] and _is_of_whole_truth(row)]
    except (OSError, ValueError, LookupError, TypeError, AttributeError, csv.Error) as error:
        raise OptionError(
            f"{path} is missing, or not as `svgpcr evaluate` wrote it. Run that with --truth."
        ) from error


def _is_of_whole_truth(row: Mapping[str, str]) -> bool:
    return all(BOOLEANS[row[column].strip().lower()] for column in ("truth", "drawn_in_full"))


def _parsed(row: Mapping[str, str]) -> SlideErrors:
    """A slide that was left wholly unclassified has no shares, and counts as the worst error."""
    columns = filter(None, (re.fullmatch(r"share_error\((.*)\)", column) for column in row))
    return SlideErrors(
        row["model"] or row["method"],
        row["patient"].casefold() or (row["slide"],),
        {column[1]: abs(float(row[column[0]] or 1)) for column in columns},
    )


def share_margins(
    slides: Sequence[SlideErrors], model: str, classes: Collection[str]
) -> dict[str, float]:
    """By class, from the errors of that very model or of cross-validation. Empty if too few."""
    sources = {one.source for one in slides}
    source = next((each for each in (model, *STAND_INS) if each in sources), None)
    rows = [one for one in slides if one.source == source]
    patients = [one.patient for one in rows]
    if len(set(patients)) < LEAST_PATIENTS or set(classes) != rows[0].errors.keys():
        return {}
    return {name: margin([one.errors[name] for one in rows], patients) for name in classes}


def margin(errors: Sequence[float], patients: Sequence[Hashable]) -> float:
    """From each slide's absolute error, and its patient."""
    slides, order = Counter(patients), np.argsort(errors)
    votes = np.cumsum([1 / slides[patients[index]] for index in order])
    enough = np.flatnonzero(votes / len(slides) >= COVERAGE * (1 + 1 / len(errors)) - 1e-9)
    return errors[order[enough[0]]] if len(enough) else math.inf
