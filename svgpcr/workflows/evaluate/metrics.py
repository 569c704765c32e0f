"""The paper's scores, with intervals from resampling whole stretches of tissue.

Neighbouring cells are far from independent, so the unit that is resampled is a patient or a large
square. Every score is a function of counts that add up over units, which makes resampling a
product of matrices.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import t as student

from svgpcr.maps.dice import class_dice
from svgpcr.model.votes import Floats, Indices

RESAMPLES = 1000
CALIBRATION_BINS = 15
RANK_BINS = 256
"""AUC counts a pair in one of these quantiles as a tie."""
LEAST_PROBABILITY = 1e-7


@dataclass(frozen=True)
class Estimate:
    """A score and its 95% interval. What cannot be measured is NaN."""

    value: float
    low: float = np.nan
    high: float = np.nan


@dataclass(frozen=True)
class Cells:
    """Held-out labels, and what a method gave each. Every field starts with the axis (label,)."""

    unit: Indices
    label: Indices
    probabilities: Floats
    weight: Floats


@dataclass(frozen=True)
class Overlaps:
    """The area that a person drew as one class and a map shows as another, as (entry,)."""

    unit: Indices
    drawn: Indices
    mapped: Indices
    """One past the last class where the map has none."""
    area: Floats

    @classmethod
    def of(cls, unit: Indices, areas: Floats) -> "Overlaps":
        """From `areas` (stretch, drawn, mapped), and the `unit` of each stretch."""
        stretch, drawn, mapped = np.nonzero(areas)
        return cls(unit[stretch], drawn, mapped, areas[stretch, drawn, mapped])

    def confusion(self, n_classes: int) -> Floats:
        """(drawn, mapped)."""
        total = np.zeros((n_classes, n_classes + 1))
        np.add.at(total, (self.drawn, self.mapped), self.area)
        return total


Table = TypeVar("Table", Cells, Overlaps)


def joined(parts: Sequence[Table]) -> Table:
    columns = ([getattr(part, field.name) for part in parts] for field in fields(parts[0]))
    return type(parts[0])(*map(np.concatenate, columns))


def cell_scores(cells: Cells) -> dict[str, Estimate]:
    """F1 and AUC (each a mean over the classes present), accuracy, log loss and calibration."""
    n_classes = cells.probabilities.shape[1]
    resampler = Resampler(cells.unit)
    said, confidence = cells.probabilities.argmax(axis=1), cells.probabilities.max(axis=1)
    given = cells.probabilities[np.arange(len(said)), cells.label].clip(LEAST_PROBABILITY)
    band = (confidence * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    excess = cells.weight * (confidence - (said == cells.label))

    confusion = resampler.sums(cells.weight, (cells.label, said), (n_classes, n_classes))
    losses = resampler.sums(-cells.weight * np.log(given), (cells.label,), (n_classes,))
    excesses = resampler.sums(excess, (band,), (CALIBRATION_BINS,))
    total = confusion.sum(axis=(1, 2))
    aucs = np.stack([_auc(cells, label, resampler) for label in range(n_classes)], axis=1)
    return {
        "f1": _estimate(mean_known(class_dice(confusion))),
        "accuracy": _estimate(np.trace(confusion, axis1=1, axis2=2) / total),
        "log_loss": _estimate(losses.sum(axis=1) / total),
        "auc": _estimate(mean_known(aucs)),
        "calibration_error": _estimate(_recentred(np.abs(excesses).sum(axis=1) / total)),
    }


def pixel_scores(overlaps: Overlaps, classes: Sequence[str]) -> dict[str, Estimate]:
    """Dice of each class, and its mean over the classes present."""
    shape = len(classes), len(classes) + 1
    areas = Resampler(overlaps.unit).sums(overlaps.area, (overlaps.drawn, overlaps.mapped), shape)
    dice = class_dice(areas)
    each = {f"dice({name})": _estimate(dice[:, label]) for label, name in enumerate(classes)}
    return {"dice": _estimate(mean_known(dice)), **each}


def over_people(scores: Floats) -> Estimate:
    """The mean of those known, with Student's 95% interval."""
    known = scores[np.isfinite(scores)]
    if len(known) < 2:
        return Estimate(float(known[0]) if len(known) else np.nan)
    mean = float(known.mean())
    margin = student.ppf(0.975, len(known) - 1) * known.std(ddof=1) / np.sqrt(len(known))
    return Estimate(mean, max(0, mean - margin), min(1, mean + margin))


def ratio(above: Floats, below: NDArray[np.number]) -> Floats:
    """NaN where `below` is 0."""
    return np.asarray(above / np.where(below > 0, below, np.nan))


class Resampler:
    """Sums over the units as they are (row 0), and over draws of them with replacement.

    The draws are fixed, so that every method is scored on the same ones.
    """

    def __init__(self, unit: Indices) -> None:
        distinct, self._unit = np.unique(unit, return_inverse=True)
        even = np.ones(len(distinct))
        count = RESAMPLES if len(distinct) > 1 else 0
        draws = np.random.default_rng(0).multinomial(len(even), even / len(even), count)
        self._draws = np.vstack([even, draws])

    def sums(self, values: Floats, where: tuple[Indices, ...], shape: tuple[int, ...]) -> Floats:
        """(draw, *shape): `values` added up at the indices `where`."""
        places = self._unit, np.ravel_multi_index(where, shape)
        table = sparse.csr_array((values, places), (self._draws.shape[1], int(np.prod(shape))))
        return np.asarray(self._draws @ table).reshape(-1, *shape)


def _auc(cells: Cells, label: int, resampler: Resampler) -> Floats:
    score = cells.probabilities[:, label]
    rank = np.searchsorted(np.quantile(score, np.arange(1, RANK_BINS) / RANK_BINS), score)
    is_class = (cells.label == label).astype(np.int64)
    others, members = resampler.sums(cells.weight, (is_class, rank), (2, RANK_BINS)).swapaxes(0, 1)
    outranked = others.cumsum(axis=1) - others / 2
    return ratio((members * outranked).sum(axis=1), members.sum(axis=1) * others.sum(axis=1))


def mean_known(scores: Floats) -> Floats:
    """(row, class) to (row,), passing over NaN."""
    return ratio(np.nansum(scores, axis=1), np.isfinite(scores).sum(axis=1))


def _recentred(errors: Floats) -> Floats:
    """Resampling adds noise, and noise only raises an absolute error, so that rise is removed."""
    rise = np.median(errors) - errors[0]
    return np.asarray(np.r_[errors[0], errors[1:] - rise].clip(0))


def _estimate(draws: Floats) -> Estimate:
    known = draws[1:][np.isfinite(draws[1:])]
    return Estimate(float(draws[0]), *np.quantile(known, [0.025, 0.975]) if len(known) else ())
