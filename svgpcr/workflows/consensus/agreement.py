"""How well people agree, counted on every cell of their drawings. No model or pixel has a say."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from svgpcr.grid import Box, Grid
from svgpcr.model.votes import Floats, Indices
from svgpcr.progress import Progress, silent, tracked
from svgpcr.study.survey import SlideSurvey, Survey
from svgpcr.workflows.consensus.drawings import Drawings
from svgpcr.workflows.consensus.ratios import N_MOMENTS, moments, ratio_and_margin

CELL_UM = 2.0
SQUARE_CELLS = 128
"""Cells in one square of this side are not counted as independent, nor are those of one patient."""
CELL_MM2 = (CELL_UM / 1000) ** 2


class PairDice(NamedTuple):
    """Two people's Dice for one class, on the cells that both drew. Unknown figures are NaN."""

    first: str
    second: str
    class_name: str
    dice: float
    low: float
    high: float
    area_mm2: float
    """The mean of the two people's areas of the class there."""
    patients: int
    whole_slide_dice: float
    """On all of each slide that both drew on, so that what only one of them drew is a miss."""


class Alpha(NamedTuple):
    """Krippendorff's alpha for nominal data, on the cells that two or more people drew."""

    class_name: str
    """That class against the rest; empty for all classes together."""
    alpha: float
    low: float
    high: float
    patients: int


@dataclass(frozen=True)
class Agreement:
    dice: Sequence[PairDice]
    alphas: Sequence[Alpha]
    """That of all classes comes first."""
    shared_mm2: float


@dataclass
class _Counts:
    """Of a square or a patient."""

    pairs: sparse.csr_array
    """(2, first × second × class): Dice's numerator and denominator. Most pairs never meet."""
    coincidences: Floats
    """(2, class): the diagonal and the margin of Krippendorff's coincidence matrix."""

    def __iadd__(self, other: "_Counts") -> "_Counts":
        return _Counts(self.pairs + other.pairs, self.coincidences + other.coincidences)


class _Clusters:
    """The counts of all squares, or of all patients."""

    def __init__(self, n_pairs: int, n_classes: int) -> None:
        self.dice_moments = sparse.csr_array((N_MOMENTS, n_pairs))
        self._coincidences: list[Floats] = [np.zeros((2, n_classes))]

    def add(self, counts: _Counts) -> None:
        keys = np.unique(counts.pairs.indices)
        found = moments(*counts.pairs[:, keys].toarray())
        self.dice_moments += _spread(found, keys, counts.pairs.shape[1])
        self._coincidences.append(counts.coincidences)

    def alpha_moments(self) -> Floats:
        """(moment, 1 + class), of 1 − α: the disagreement seen, over that expected by chance.

        The latter, Σ n_c (n − n_c) / (n − 1), is shared out to the clusters by its gradient.
        """
        agreeing, votes = np.stack(self._coincidences, axis=1)
        shares, total = votes.sum(axis=0) / max(votes.sum(), 1), votes.sum()
        expected = votes * (1 - 2 * shares) + votes.sum(axis=1, keepdims=True) * shares**2
        expected *= total / max(total - 1, 1)
        seen, chance = (np.c_[one.sum(axis=1), one] for one in (votes - agreeing, expected))
        return np.asarray(moments(seen, chance).sum(axis=1))


def count_agreement(survey: Survey, progress: Progress = silent) -> Agreement:
    return _Counter(survey).count(progress)


class _Counter:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        n_people, n_classes = len(survey.annotators), len(survey.classes)
        self._shape, self._n_pairs = (n_people, n_people, n_classes), n_people**2 * n_classes
        self._squares, self._patients = (_Clusters(self._n_pairs, n_classes) for _ in range(2))
        self._drawn = np.zeros((len(survey.slides), n_people, n_classes))
        self._shared_cells = 0

    def count(self, progress: Progress) -> Agreement:
        by_patient = defaultdict(list)
        for index, one in enumerate(self._survey.slides):
            if len(one.drawn) > 1:
                by_patient[one.patient or (index,)].append((index, one))
        for slides in tracked(by_patient.values(), "Counting the agreement", progress):
            patient = self._nothing()
            for square in (square for slide in slides for square in self._squares_of(*slide)):
                self._squares.add(square)
                patient += square
            self._patients.add(patient)
        return Agreement(self._dice(), self._alphas(), self._shared_cells * CELL_MM2)

    def _nothing(self) -> _Counts:
        return _Counts(sparse.csr_array((2, self._n_pairs)), np.zeros((2, self._shape[2])))

    def _squares_of(self, index: int, surveyed: SlideSurvey) -> Iterator[_Counts]:
        header = surveyed.slide.header
        grid = Grid(CELL_UM / header.mpp)
        drawings = Drawings(surveyed.drawn, self._survey.annotators, self._survey.classes, grid)
        for square in drawings.tiles(grid.covering(header.bounds), SQUARE_CELLS):
            if (counts := self._counted(index, drawings, square)).coincidences.any():
                yield counts

    def _counted(self, slide: int, drawings: Drawings, square: Box) -> _Counts:
        counts = self._nothing()
        for _, people, piece in drawings.pieces(square):
            said = piece.reshape(len(people), -1)
            drawn = np.stack([np.bincount(row, minlength=self._shape[2] + 1)[1:] for row in said])
            self._drawn[slide, people] += drawn
            said = said[:, np.count_nonzero(said, axis=0) > 1]
            self._shared_cells += said.shape[1]
            voted = (said > 0).astype(np.float32)
            others = voted.sum(axis=0, dtype=float) - 1
            first, second = np.triu_indices(len(people), 1)
            for label in np.flatnonzero(drawn.any(axis=0)) if said.size else ():
                chose = (said == label + 1).astype(np.float32)
                both, own = chose @ chose.T, chose @ voted.T
                keys = np.ravel_multi_index((people[first], people[second], label), self._shape)
                pairs = np.stack([2 * both, own + own.T])[:, first, second]
                counts.pairs += _spread(pairs, keys, self._n_pairs)
                votes = chose.sum(axis=0, dtype=float)
                counts.coincidences[:, label] += np.sum(votes * (votes - 1) / others), votes.sum()
        return counts

    def _dice(self) -> list[PairDice]:
        keys = np.unique(self._squares.dice_moments.indices)
        sums = [one.dice_moments[:, keys].toarray() for one in (self._squares, self._patients)]
        dice, margin = ratio_and_margin(sums)
        patients, both, either = sums[1][:3]
        first, second, label = np.unravel_index(keys, self._shape)
        # (first, second, class): what the first drew on the slides that the second drew on.
        beside = np.einsum("sak,sb->abk", self._drawn, self._drawn.any(axis=2), optimize=True)
        people, classes = self._survey.annotators, self._survey.classes
        columns = (
            [people[index] for index in first],
            [people[index] for index in second],
            [classes[index] for index in label],
            *np.clip([dice, dice - margin, dice + margin], 0, 1).tolist(),
            (either / 2 * CELL_MM2).tolist(),
            patients.astype(int).tolist(),
            (both / (beside[first, second, label] + beside[second, first, label])).tolist(),
        )
        return list(map(PairDice._make, zip(*columns, strict=True)))

    def _alphas(self) -> list[Alpha]:
        sums = [one.alpha_moments() for one in (self._squares, self._patients)]
        lack, margin = ratio_and_margin(sums)
        figures = np.clip([1 - lack, 1 - lack - margin, 1 - lack + margin], -1, 1).tolist()
        columns = ("", *self._survey.classes), *figures, sums[1][0].astype(int).tolist()
        return list(map(Alpha._make, zip(*columns, strict=True)))


def _spread(columns: Floats, keys: Indices, width: int) -> sparse.csr_array:
    """`columns` (row, key) at their `keys` in a table of that `width`."""
    row, column = np.nonzero(columns)
    return sparse.csr_array((columns[row, column], (row, keys[column])), (len(columns), width))
