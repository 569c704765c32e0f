"""Who may be given work, and how good each of them is thought to be."""

from dataclasses import dataclass

import numpy as np

from svgpcr.annotations.text import folded
from svgpcr.model.votes import Floats
from svgpcr.report.people import Person, people_of
from svgpcr.report.record import CrowdRecord
from svgpcr.study.config import StudyConfig
from svgpcr.study.survey import Survey

UNMEASURED_SKILL = 0.7


@dataclass(frozen=True)
class Worker:
    name: str
    skill: Floats
    """(class,): the report's, with a guess wherever that has none."""
    takes_work: bool = True
    needs_overlap: bool = False
    """Whether they have yet to draw where somebody else has."""


def team_of(crowd: CrowdRecord, survey: Survey, config: StudyConfig) -> list[Worker]:
    """The survey's annotators, in its order. Where there is a roster, only they take work."""
    measured = {person.name: person for person in people_of(crowd)}
    roster = {folded(config.person(name)) for name in config.roster}
    team = []
    for name in survey.annotators:
        person = measured.get(name)
        skill = np.full(len(crowd.classes), UNMEASURED_SKILL) if person is None else _skill(person)
        team.append(
            Worker(
                name,
                skill=np.ones_like(skill) if name in (*survey.experts, *crowd.experts) else skill,
                takes_work=not roster or folded(name) in roster,
                needs_overlap=person is None or person.shares_nothing,
            )
        )
    return team


def _skill(person: Person) -> Floats:
    """Someone who met a class and never drew it is unlikely to; if they never met it, who knows."""
    guess = np.where(person.area_mm2 > 0, UNMEASURED_SKILL, UNMEASURED_SKILL / 2)
    return np.where(np.isnan(person.skill), guess, person.skill)
