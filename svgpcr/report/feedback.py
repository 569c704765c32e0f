"""What one person is told. The feedback page and its tables are given this, and not the record."""

from dataclasses import dataclass

import numpy as np

from svgpcr.errors import OptionError
from svgpcr.report.habits import habit
from svgpcr.report.people import Person, people_of, ranking
from svgpcr.study.warnings import listed
from svgpcr.trained.record import CrowdRecord, Example, Work

LEAST_OTHERS = 3
"""Among fewer, a rank or a median would tell a reader who knows the team how each one did."""


@dataclass(frozen=True)
class Standing:
    """A person's place among those measured on one class."""

    rank: int
    among: int
    others_median: float


@dataclass(frozen=True)
class Feedback:
    classes: tuple[str, ...]
    person: Person
    habit: str
    standings: tuple[Standing | None, ...]
    """(class,)."""
    work: tuple[Work, ...]
    examples: tuple[Example, ...]


def feedback_for(record: CrowdRecord, name: str) -> Feedback:
    if name not in record.annotators:
        known = listed(record.annotators, 12)
        raise OptionError(f"This model has no annotator called {name!r}. It has {known}.")
    people = people_of(record)
    person = next(person for person in people if person.name == name)
    place = person.place
    return Feedback(
        classes=record.classes,
        person=person,
        habit=habit(person, record.classes, alone=len(people) == 1),
        standings=tuple(_standing(person, people, label) for label in range(len(record.classes))),
        work=tuple(work for work in record.work if work.annotator == place),
        examples=tuple(
            example.model_copy(update={"drawn_png": {place: example.drawn_png[place]}})
            for example in record.examples
            if place in example.drawn_png
        ),
    )


def _standing(person: Person, people: list[Person], label: int) -> Standing | None:
    ranked = ranking(people, label)
    others = [one.skill[label] for one in ranked if one is not person]
    if person.unknown[label] or person.doubt or len(others) < LEAST_OTHERS:
        return None
    rank = 1 + [one.place for one in ranked].index(person.place)
    return Standing(rank, len(others) + 1, float(np.median(others)))
