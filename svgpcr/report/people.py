"""What the record says of each person, and what it cannot say."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from svgpcr.maps.dice import dice_of
from svgpcr.report.evidence import LEAST_CELLS, LEAST_SHARED, fills, is_brief, undecided
from svgpcr.trained.record import CrowdRecord

Array = NDArray[np.float64]

WELL_MET_CELLS = 100
"""In a person's overall skill, a class that she drew this much of has half its full weight."""


@dataclass(frozen=True)
class Shares:
    """Shares and their 95% intervals. One that cannot be known is NaN."""

    value: Array
    low: Array
    high: Array

    def at(self, *index: int) -> tuple[float, float, float]:
        return self.value[index], self.low[index], self.high[index]


@dataclass(frozen=True)
class Person:
    """One annotator. A figure that cannot be known is NaN."""

    name: str
    place: int
    """In the record's annotators."""
    is_expert: bool
    fills: bool
    """Whether she labels all the tissue in her regions, so that what she misses can be seen."""
    area_mm2: Array
    """(class,)."""
    slides: tuple[str, ...]
    shared: float
    agreement: float
    """The share of their shared tissue on which the others gave the same class."""
    unrated: str
    """Why no figure at all is given; empty if some are."""
    unknown: tuple[str, ...]
    """(class,): why her skill at that class cannot be known; empty where it can."""
    doubt: str
    """Why even the rest is only weakly known; empty if it is not."""
    cells: Array
    """(said, true)."""
    reliability: Shares
    """(said, true): how each true class was drawn. It is known only of someone who `fills`."""
    purity: Shares
    """(said, true): what the tissue that she gave a class really is. Each row sums to 1."""
    skill: Shares
    """(class,): Dice with the true class if she `fills`, and else her precision."""

    @property
    def is_measured(self) -> bool:
        return not all(self.unknown)

    @property
    def overall_skill(self) -> float:
        if not self.is_measured:
            return np.nan
        drawn = np.where(np.isnan(self.skill.value), 0, self.cells.sum(axis=1))
        weights = drawn / (drawn + WELL_MET_CELLS)
        return float(np.average(np.nan_to_num(self.skill.value), weights=weights))

    @property
    def precision(self) -> float:
        """The share of all her drawing that is right."""
        return float(self.cells.trace() / self.cells.sum()) if self.is_measured else np.nan

    @property
    def shares_nothing(self) -> bool:
        return self.shared < LEAST_SHARED

    def why_not_known(self, true: int) -> str:
        """Of one column of `reliability`."""
        if self.unknown[true] or not np.isnan(self.reliability.value[0, true]):
            return self.unknown[true]
        return "too little of this class was met" if self.fills else "regions were not filled"


def people_of(record: CrowdRecord) -> list[Person]:
    """Everyone: experts, then by falling skill with the weakly known apart, then the rest."""
    area_mm2 = np.zeros((len(record.annotators), len(record.classes)))
    slides: list[list[str]] = [[] for _ in record.annotators]
    for work in record.work:
        area_mm2[work.annotator] += work.area_mm2
        slides[work.annotator].append(work.slide)
    agreement, disputing = _agreement(record), set(undecided(record))
    people = []
    for place, name in enumerate(record.annotators):
        cells, unrated = np.array(record.cells[place]), _unrated(record, place, disputing)
        is_filling = fills(record, place)
        unknown = tuple(
            unrated or _too_little(drawn_mm2, said)
            for drawn_mm2, said in zip(area_mm2[place], cells.sum(axis=1), strict=True)
        )
        known = np.where([not why for why in unknown], 1, np.nan)
        met = np.where(is_filling & (cells.sum(axis=0) >= LEAST_CELLS), known, np.nan)
        reliability = Shares(
            *(np.array(each[place]) * met for each in (record.reliability, record.low, record.high))
        )
        purity = _purity(record, place, known[:, None])
        people.append(
            Person(
                name=name,
                place=place,
                is_expert=name in record.experts,
                fills=is_filling,
                area_mm2=area_mm2[place],
                slides=tuple(slides[place]),
                shared=record.shared[place],
                agreement=agreement[place],
                unrated=unrated,
                unknown=unknown,
                doubt="" if all(unknown) else _doubt(record, place),
                cells=cells,
                reliability=reliability,
                purity=purity,
                skill=_skill(purity, reliability),
            )
        )
    people.sort(key=lambda one: -np.nan_to_num(one.overall_skill))
    return sorted(people, key=lambda one: (not one.is_expert, not one.is_measured, bool(one.doubt)))


def ranking(people: list[Person], label: int) -> list[Person]:
    """Those who are measured on a class, the most skilled first.

    The weakly known come last: where nobody checks a person, their mistakes pass for the truth.
    """
    measured = [person for person in people if not person.unknown[label]]
    return sorted(measured, key=lambda person: (bool(person.doubt), -person.skill.value[label]))


def _purity(record: CrowdRecord, place: int, known: Array) -> Shares:
    cells = np.array(record.cells[place])
    ends = (
        np.array(table[place]) if table else np.full_like(cells, np.nan)
        for table in (record.purity_low, record.purity_high)
    )
    value = cells / cells.sum(axis=1, keepdims=True).clip(1e-9)
    return Shares(*(each * known for each in (value, *ends)))


def _skill(purity: Shares, reliability: Shares) -> Shares:
    def combined(precision: Array, recall: Array) -> Array:
        precision, recall = precision.diagonal().clip(1e-9), recall.diagonal().clip(1e-9)
        # For each cell found, there are 1 / recall true ones and 1 / precision drawn ones.
        dice = dice_of(np.ones_like(recall), 1 / recall, 1 / precision)
        return np.where(np.isnan(recall), precision, dice)

    return Shares(
        combined(purity.value, reliability.value),
        combined(np.fmin(purity.low, purity.value), reliability.low),
        combined(np.fmax(purity.high, purity.value), reliability.high),
    )


def _agreement(record: CrowdRecord) -> Array:
    first, second, cells, same, _ = np.array(record.pairs).reshape(-1, 5).T
    either, people = np.concatenate([first, second]).astype(int), len(record.annotators)
    compared = np.bincount(either, np.tile(cells, 2), people)
    agreed = np.bincount(either, np.tile(cells * same, 2), people)
    return agreed / np.where(np.array(record.shared) >= LEAST_SHARED, compared.clip(1), np.nan)


def _unrated(record: CrowdRecord, place: int, disputing: set[int]) -> str:
    if len(record.annotators) == 1:
        return "there is nobody to compare with"
    if record.annotators[place] in record.experts:
        return "an expert is taken as right"
    return "the drawings cannot show who is right" if place in disputing else ""


def _too_little(drawn_mm2: float, cells: float) -> str:
    if not drawn_mm2:
        return "this class was never drawn"
    return "too little of this class was drawn" if cells < LEAST_CELLS else ""


def _doubt(record: CrowdRecord, place: int) -> str:
    if record.shared[place] < LEAST_SHARED:
        return "no region is shared with anyone"
    return "only one small region, or less, was drawn" if is_brief(record, place) else ""
