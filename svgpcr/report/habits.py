"""A person's main habit, in a sentence. Subjects are left out, so it reads for any reader."""

from collections.abc import Iterable, Sequence

import numpy as np

from svgpcr.report.people import Person

MARKED = 0.15
"""A confusion this common is a habit. Careful people stay below it, borders included."""


def habit(person: Person, classes: Sequence[str], *, alone: bool) -> str:
    if alone:
        return "With one annotator, reliability cannot be measured."
    if person.is_expert:
        return "Named as an expert: taken as right, and so not measured."
    drawn = np.flatnonzero(person.area_mm2)
    if len(drawn) == 1:
        return _one_class(person, classes, int(drawn[0]))
    if not person.is_measured:
        return "Has drawn too little to be measured."
    return " ".join([_confusion(person, classes), *_left_out(person, classes)])


def percent(share: float) -> str:
    return f"{share:.0%}"


def joined(names: Iterable[str]) -> str:
    """As in a sentence: "a, b and c"."""
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def _confusion(person: Person, classes: Sequence[str]) -> str:
    slips = np.nan_to_num(person.reliability) * (1 - np.eye(len(classes)))
    is_sure = (slips >= MARKED) & (person.low >= MARKED / 3)
    said, true = divmod(int((slips + is_sure).argmax()), len(classes))
    worst = f"{percent(slips[said, true])} of {classes[true]} “{classes[said]}”"
    low, high = percent(person.low[said, true]), percent(person.high[said, true])
    interval = f"(95% interval {low} to {high})"
    if slips.max() < MARKED and person.high[said, true] > 2 * MARKED:
        return "No habit shows so far, but the evidence is thin."
    if slips.max() < MARKED:
        return f"No marked habit so far: at worst, calls {worst}."
    if (slips.max(axis=1) >= max(MARKED, slips.max() / 2)).sum() >= min(3, len(classes)):
        wrong = percent(1 - np.nanmean(person.reliability.diagonal()))
        return f"Mistakes go in every direction: about {wrong} of each class is mislabelled."
    if not is_sure.any():
        return f"May call {worst}, but the evidence is thin {interval}."
    taken = [label for label in np.argsort(-slips[said]) if slips[said, label] >= MARKED]
    if len(taken) == 1:
        return f"Calls {worst} {interval}."
    shares = joined(f"{percent(slips[said, label])} of {classes[label]}" for label in taken)
    return f"Leans to {classes[said]}: calls {shares} “{classes[said]}”."


def _left_out(person: Person, classes: Sequence[str]) -> list[str]:
    """Classes that a person never draws, and yet covers with another."""
    covered = np.nan_to_num(person.makeup) * (person.area_mm2 == 0)
    return [
        f"Never draws {classes[true]}, which makes up {percent(covered[said, true])} "
        f"of what is drawn as {classes[said]}."
        for said, true in np.argwhere(covered >= MARKED)
    ]


def _one_class(person: Person, classes: Sequence[str], label: int) -> str:
    name, right = classes[label], person.makeup[label, label]
    known = "" if np.isnan(right) else f", and the model agrees with {percent(right)} of it"
    return (
        f"Draws only {name}{known}. How much {name} is missed, and how other classes "
        "would be labelled, cannot be known: undrawn tissue is no vote."
    )
