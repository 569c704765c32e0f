"""The report's figures as tables. A figure that cannot be known is left empty."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from svgpcr.report.design import weak_points
from svgpcr.report.feedback import Feedback
from svgpcr.report.habits import habit
from svgpcr.report.people import Person, people_of, ranking
from svgpcr.trained.record import CrowdRecord, Pair, Work

HEADERS = {
    "people": "annotator,expert,skill,agreement,shared,area_mm2,slides,weakly_known,habit,"
    "precision,fills_regions",
    "reliability": "annotator,said,true,share,low_95,high_95,not_known",
    "precision": "annotator,said,true,share,low_95,high_95,not_known",
    "ranking": "class,rank,among,annotator,skill,skill_low,skill_high,others_median",
    "agreement": "annotator,other,cells,same_class,kappa",
    "work": "annotator,slide,class,area_mm2,outlines",
    "design": "finding,remedy",
    "curve": "share_of_training,objective",
}
Row = Sequence[object]


class Table(NamedTuple):
    header: list[str]
    rows: list[Row]


def study_tables(record: CrowdRecord) -> dict[str, Table]:
    people, classes, names = people_of(record), record.classes, record.annotators
    rankings = [ranking(people, label) for label in range(len(classes))]
    return _tables(
        people=(_person(one, habit(one, classes, alone=len(people) == 1)) for one in people),
        reliability=(row for person in people for row in _reliability(person, classes)),
        precision=(row for person in people for row in _precision(person, classes)),
        ranking=(
            (classes[label], rank, len(ranked), *_skill(person, label), "")
            for label, ranked in enumerate(rankings)
            for rank, person in enumerate(ranked, 1)
        ),
        agreement=(
            (names[pair.first], names[pair.second], pair.cells, pair.same, kappa(pair))
            for pair in record.pairs
        ),
        work=(row for work in record.work for row in _work(work, names[work.annotator], classes)),
        design=((point.finding, point.remedy) for point in weak_points(record, people)),
        curve=zip(np.linspace(0, 1, len(record.curve)), record.curve, strict=True),
    )


def feedback_tables(feedback: Feedback) -> dict[str, Table]:
    """Every table is there, if only empty, so that it replaces a full one of the same name."""
    person, classes = feedback.person, feedback.classes
    return _tables(
        people=[_person(person, feedback.habit)],
        reliability=_reliability(person, classes),
        precision=_precision(person, classes),
        ranking=(
            (classes[label], at.rank, at.among, *_skill(person, label), at.others_median)
            if at
            else (classes[label], "", "", *_skill(person, label), "")
            for label, at in enumerate(feedback.standings)
        ),
        agreement=[(person.name, "everyone else", "", person.agreement, "")],
        work=(row for work in feedback.work for row in _work(work, person.name, classes)),
    )


def kappa(pair: Pair) -> float:
    """Cohen's kappa, which two people who only ever said the one class do not have."""
    return (pair.same - pair.by_chance) / (1 - pair.by_chance) if pair.by_chance < 1 else np.nan


def _tables(**rows: Iterable[Row]) -> dict[str, Table]:
    return {
        name: Table(header.split(","), [list(map(_plain, row)) for row in rows.get(name, ())])
        for name, header in HEADERS.items()
    }


def _plain(cell: object) -> object:
    if not isinstance(cell, float):
        return cell
    return "" if np.isnan(cell) else float(f"{cell:.4g}")


def _person(person: Person, sentence: str) -> Row:
    figures = (person.overall_skill, person.agreement, person.shared, person.area_mm2.sum())
    remarks = (person.doubt, sentence, person.precision, person.fills)
    return person.name, person.is_expert, *figures, len(person.slides), *remarks


def _reliability(person: Person, classes: Sequence[str]) -> Iterable[Row]:
    for said, true in product(range(len(classes)), repeat=2):
        shares = person.reliability.at(said, true)
        yield person.name, classes[said], classes[true], *shares, person.why_not_known(true)


def _precision(person: Person, classes: Sequence[str]) -> Iterable[Row]:
    for said, true in product(range(len(classes)), repeat=2):
        shares = person.purity.at(said, true)
        yield person.name, classes[said], classes[true], *shares, person.unknown[said]


def _skill(person: Person, label: int) -> Row:
    return person.name, *person.skill.at(label)


def _work(work: Work, annotator: str, classes: Sequence[str]) -> Iterable[Row]:
    for name, area_mm2, outlines in zip(classes, work.area_mm2, work.outlines, strict=True):
        if outlines:
            yield annotator, work.slide, name, area_mm2, outlines
