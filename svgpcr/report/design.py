"""Weak points of a study's design, each with what to do about it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from svgpcr.report.evidence import LEAST_CELLS, is_brief, undecided, working_experts
from svgpcr.report.habits import joined, percent
from svgpcr.report.people import Person
from svgpcr.trained.record import CrowdRecord

RARE = 0.01


@dataclass(frozen=True)
class WeakPoint:
    finding: str
    remedy: str


def weak_points(record: CrowdRecord, people: list[Person]) -> list[WeakPoint]:
    """The gravest first."""
    if len(people) > 1:
        return [*_of_people(record, people), *_of_classes(record), *_of_study(record, people)]
    alone = WeakPoint(
        "There is one annotator, so reliability cannot be measured: mistakes are learnt as truth.",
        "Have at least two more people draw a few of the same regions.",
    )
    return [alone, *_of_classes(record), *_of_study(record, people)]


def dispute(record: CrowdRecord) -> Iterator[WeakPoint]:
    """The one that puts the inferred truth itself in doubt, if the study has it."""
    if tied := undecided(record):
        yield WeakPoint(
            f"The drawings of {_named(record, tied)} disagree, and the data cannot decide who is "
            "right. None of them is rated, and the inferred truth may follow any.",
            "Have one more person, ideally an expert, draw several of the same regions.",
        )


def _named(record: CrowdRecord, places: list[int]) -> str:
    return joined(record.annotators[place] for place in places)


def _groups(record: CrowdRecord) -> list[list[int]]:
    """Of two people or more, whom shared tissue joins."""
    group = np.arange(len(record.annotators))
    for pair in record.pairs:
        if pair.cells >= LEAST_CELLS:
            group[group == group[pair.first]] = group[pair.second]
    groups = (np.flatnonzero(group == one).tolist() for one in np.unique(group))
    return sorted(one for one in groups if len(one) > 1)


def _of_people(record: CrowdRecord, people: list[Person]) -> Iterator[WeakPoint]:
    def names(chosen: list[Person]) -> str:
        return joined(sorted(person.name for person in chosen))

    yield from dispute(record)
    if loners := [person for person in people if person.shares_nothing]:
        yield WeakPoint(
            f"No region is shared with anyone by {names(loners)}. Their reliability is weakly "
            "known: it rests only on the model’s view of the tissue.",
            "Give them a few regions that others have drawn too.",
        )
    if len(groups := _groups(record)) > 1:
        described = "; ".join(_named(record, group) for group in groups)
        yield WeakPoint(
            f"There are {len(groups)} groups with no region in common ({described}), "
            "so people in different groups are compared only loosely.",
            "Have one person from each group draw the same few regions.",
        )
    rated = [person for person in people if person.is_measured]
    if marking := [person for person in rated if not person.fills]:
        yield WeakPoint(
            f"Drawing is limited to one class, or to chosen spots, for {names(marking)}. The "
            "report says how much of it is right, but what they would miss cannot be known.",
            "Ask them to label all the tissue in a few regions.",
        )
    if brief := [person for person in rated if is_brief(record, person.place)]:
        yield WeakPoint(
            f"Only one small region, or less, was drawn by {names(brief)}, "
            "so their figures could change much.",
            "Give them more regions before you judge them.",
        )


def _of_classes(record: CrowdRecord) -> Iterator[WeakPoint]:
    total_mm2 = sum(sum(work.area_mm2) for work in record.work)
    slides = {work.slide for work in record.work}
    for label, name in enumerate(record.classes):
        drawn = [work for work in record.work if work.outlines[label]]
        area_mm2 = sum(work.area_mm2[label] for work in drawn)
        if sum(work.outlines[label] for work in drawn) == 1:
            yield WeakPoint(
                f"The class {name} was drawn once, by {record.annotators[drawn[0].annotator]} "
                f"on {drawn[0].slide}. It is kept, but one example says little.",
                "Draw more of it, or merge or ignore it in svgpcr.yaml.",
            )
        elif len({work.annotator for work in drawn}) == 1 < len(record.annotators):
            yield WeakPoint(
                f"The class {name} was drawn only by {record.annotators[drawn[0].annotator]}, "
                "so nobody checks it.",
                "Ask a second person to draw it.",
            )
        elif len({work.slide for work in drawn}) == 1 < len(slides):
            yield WeakPoint(
                f"The class {name} was drawn only on {drawn[0].slide}, "
                "so the model may know it by that slide’s staining.",
                "Draw it on other slides.",
            )
        elif area_mm2 < RARE * total_mm2:
            yield WeakPoint(
                f"The class {name} is under {percent(RARE)} of what was drawn.",
                "Draw more of it, if it matters to the study.",
            )


def _of_study(record: CrowdRecord, people: list[Person]) -> Iterator[WeakPoint]:
    if len({work.slide for work in record.work}) == 1:
        yield WeakPoint(
            "Everything was drawn on one slide, so other slides may be mapped less well.",
            "Draw a little on many slides, rather than much on one.",
        )
    busiest = max(people, key=lambda person: person.area_mm2.sum())
    total_mm2 = sum(person.area_mm2.sum() for person in people)
    if len(people) > 2 and not busiest.is_expert and busiest.area_mm2.sum() > total_mm2 / 2:
        yield WeakPoint(
            f"{percent(busiest.area_mm2.sum() / total_mm2)} of the area was drawn by "
            f"{busiest.name}, whose habits may pass for the truth.",
            "Share the next regions among the others.",
        )
    if len(people) > 1 and not working_experts(record).any():
        lack = "No expert has drawn enough" if record.experts else "No expert is named"
        yield WeakPoint(
            f"{lack}, so a mistake that nearly everyone makes cannot be seen.",
            "Have a pathologist draw a few of the shared regions, and name them as an expert.",
        )
