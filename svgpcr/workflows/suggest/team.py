"""Who may be given work, and how good each of them is thought to be."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svgpcr.annotations.text import folded
from svgpcr.model.votes import Floats
from svgpcr.report.people import Person, people_of
from svgpcr.study.config import StudyConfig
from svgpcr.study.survey import Survey
from svgpcr.trained.record import CrowdRecord

UNMEASURED_SKILL = 0.7
PROVEN_SKILL = 0.7


@dataclass(frozen=True)
class Worker:
    name: str
    skill: Floats
    """(class,): the report's, with a guess wherever that has none."""
    takes_work: bool = True
    is_proven: bool = False
    """Whether even the low end of their skill is good, or they are an expert."""
    is_checked: bool = True
    """Whether they have drawn where somebody else has."""


def team_of(crowd: CrowdRecord, survey: Survey, config: StudyConfig) -> list[Worker]:
    """The survey's annotators, in its order. Where there is a roster, only they take work."""
    measured = {person.name: person for person in people_of(crowd)}
    roster = {folded(config.person(name)) for name in config.roster}
    team = []
    for name in survey.annotators:
        person, takes_work = measured.get(name), not roster or folded(name) in roster
        if name in (*survey.experts, *crowd.experts):
            team.append(Worker(name, np.ones(len(crowd.classes)), takes_work, is_proven=True))
        elif person is None:
            skill = np.full(len(crowd.classes), UNMEASURED_SKILL)
            team.append(Worker(name, skill, takes_work, is_checked=False))
        else:
            is_known = person.is_measured and not person.doubt
            is_proven = is_known and bool(np.nanmean(person.skill_low) >= PROVEN_SKILL)
            is_checked = not person.shares_nothing
            team.append(Worker(name, _skill(person), takes_work, is_proven, is_checked))
    return team


def leaders_and_followers(team: Sequence[Worker]) -> tuple[list[int], list[int]]:
    """Places in `team`, the best first. The better half leads, and so does everyone proven."""

    def standing(place: int) -> tuple[bool, bool, float]:
        return team[place].is_proven, team[place].is_checked, float(team[place].skill.mean())

    working = [place for place, worker in enumerate(team) if worker.takes_work]
    working.sort(key=standing, reverse=True)
    leading = max(len(working) // 2, sum(team[place].is_proven for place in working))
    return working[:leading], working[leading:]


def _skill(person: Person) -> Floats:
    """Where it is not known, less is expected of someone who has never drawn the class."""
    guess = np.where(person.area_mm2 > 0, UNMEASURED_SKILL, UNMEASURED_SKILL / 2)
    return np.where(np.isnan(person.skill), guess, person.skill)
