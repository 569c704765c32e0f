"""What one person is told. The feedback page and its tables are given this, and not the record."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from svgpcr.errors import OptionError
from svgpcr.report.habits import habit
from svgpcr.report.people import Person, people_of, ranking
from svgpcr.study.warnings import listed
from svgpcr.trained.pictures import masked_png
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
    study: str
    trained_on: date | None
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
    # Beside her drawing, the inferred truth would be a verdict.
    examples = () if person.unrated else record.examples
    return Feedback(
        study=record.study,
        trained_on=record.trained_on,
        classes=record.classes,
        person=person,
        habit=habit(person, record.classes, alone=len(people) == 1),
        standings=tuple(_standing(person, people, label) for label in range(len(record.classes))),
        work=tuple(work for work in record.work if work.annotator == place),
        examples=tuple(
            _own_part(example, place) for example in examples if place in example.drawn_png
        ),
    )


def _own_part(example: Example, place: int) -> Example:
    """Where only someone else drew, the inferred truth would show that person's drawing."""
    own = example.drawn_png[place]
    consensus = masked_png(example.consensus_png, by=own)
    return example.model_copy(update={"drawn_png": {place: own}, "consensus_png": consensus})


def _standing(person: Person, people: list[Person], label: int) -> Standing | None:
    ranked = ranking(people, label)
    others = [one.skill.value[label] for one in ranked if one is not person]
    if person.unknown[label] or person.doubt or len(others) < LEAST_OTHERS:
        return None
    rank = 1 + [one.place for one in ranked].index(person.place)
    return Standing(rank, len(others) + 1, float(np.median(others)))
