"""What the record says of each person, and what it cannot say."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from svgpcr.trained.record import CrowdRecord

Array = NDArray[np.float64]

LEAST_CELLS = 10
"""With fewer cells of a class than this, a person's reliability on it is only the prior."""
LEAST_SHARED = 0.02
"""Less overlap than this is what neighbouring outlines have along their borders."""
LEAST_REGIONS = 3


@dataclass(frozen=True)
class Person:
    """One annotator. A figure that cannot be known is NaN."""

    name: str
    place: int
    """In the record's annotators."""
    is_expert: bool
    area_mm2: Array
    """(class,)."""
    slides: tuple[str, ...]
    shared: float
    agreement: float
    """The share of their shared tissue on which the others gave the same class."""
    unknown: tuple[str, ...]
    """(true,): why their reliability on that class cannot be known; empty where it can."""
    doubt: str
    """Why even the rest is only weakly known; empty if it is not."""
    reliability: Array
    """(said, true), as are `low`, `high` and `makeup`."""
    low: Array
    high: Array
    makeup: Array
    """What the tissue that they gave a class really is. Each row sums to 1."""
    skill: Array
    """(class,): the Dice that they would reach on the study's mix of tissue."""
    skill_low: Array
    skill_high: Array

    @property
    def is_measured(self) -> bool:
        return not all(self.unknown)

    @property
    def overall_skill(self) -> float:
        return float(np.nanmean(self.skill)) if self.is_measured else np.nan

    @property
    def shares_nothing(self) -> bool:
        return self.shared < LEAST_SHARED


def people_of(record: CrowdRecord) -> list[Person]:
    """Everyone: experts, then by falling skill with the weakly known apart, then the rest."""
    cells, mix = np.array(record.cells), np.array(record.mix)
    area_mm2 = np.zeros(cells.shape[:2])
    slides: list[list[str]] = [[] for _ in record.annotators]
    for work in record.work:
        area_mm2[work.annotator] += work.area_mm2
        slides[work.annotator].append(work.slide)
    agreement = _agreement(record)
    people = []
    for place, name in enumerate(record.annotators):
        unknown = _unknown(record, place, area_mm2[place] > 0)
        known = np.where([not why for why in unknown], 1, np.nan)
        reliability, low, high = (
            np.array(table[place]) * known
            for table in (record.reliability, record.low, record.high)
        )
        said = cells[place].sum(axis=1, keepdims=True)
        people.append(
            Person(
                name=name,
                place=place,
                is_expert=name in record.experts,
                area_mm2=area_mm2[place],
                slides=tuple(slides[place]),
                shared=record.shared[place],
                agreement=agreement[place],
                unknown=unknown,
                doubt="" if all(unknown) else _doubt(record, place),
                reliability=reliability,
                low=low,
                high=high,
                makeup=cells[place] / np.where(said >= LEAST_CELLS, said, np.nan),
                skill=_dice(reliability, reliability, mix),
                skill_low=_dice(low, high, mix),
                skill_high=_dice(high, low, mix),
            )
        )
    people.sort(key=lambda one: -np.nan_to_num(one.overall_skill))
    return sorted(people, key=lambda one: (not one.is_expert, not one.is_measured, bool(one.doubt)))


def ranking(people: list[Person], label: int) -> list[Person]:
    """Those who are measured on a class, the most skilled first.

    The weakly known come last: where nobody checks a person, their mistakes pass for the truth.
    """
    measured = [person for person in people if not person.unknown[label]]
    return sorted(measured, key=lambda person: (bool(person.doubt), -person.skill[label]))


def _dice(hits: Array, slips: Array, mix: Array) -> Array:
    """2·R[k,k]·π_k / (π_k + Σ_j R[k,j]·π_j), the diagonal from `hits` and the rest from `slips`.

    R[k,k] alone would put someone who calls everything tumor at the top for tumor.
    """
    found = hits.diagonal() * mix
    mistaken = np.nansum(slips * mix * (1 - np.eye(len(mix))), axis=1)
    dice: Array = 2 * found / (mix + found + mistaken).clip(1e-12)
    return dice


def _agreement(record: CrowdRecord) -> Array:
    first, second, cells, same, _ = np.array(record.pairs).reshape(-1, 5).T
    either, people = np.concatenate([first, second]).astype(int), len(record.annotators)
    compared = np.bincount(either, np.tile(cells, 2), people)
    agreed = np.bincount(either, np.tile(cells * same, 2), people)
    return agreed / np.where(np.array(record.shared) >= LEAST_SHARED, compared.clip(1), np.nan)


def _unknown(record: CrowdRecord, place: int, drew: NDArray[np.bool_]) -> tuple[str, ...]:
    def why(label: int) -> str:
        if len(record.annotators) == 1:
            return "there is nobody to compare with"
        if record.annotators[place] in record.experts:
            return "an expert is taken as right"
        if drew.sum() == 1:
            return "only one class was drawn"
        if not drew[label]:
            return "this class was never drawn"
        met = sum(row[label] for row in record.cells[place])
        return "too little of this class was met" if met < LEAST_CELLS else ""

    return tuple(map(why, range(len(record.classes))))


def _doubt(record: CrowdRecord, place: int) -> str:
    if record.shared[place] < LEAST_SHARED:
        return "no region is shared with anyone"
    if max(record.regions[place]) < LEAST_REGIONS:
        return f"fewer than {LEAST_REGIONS} regions were drawn"
    return ""
