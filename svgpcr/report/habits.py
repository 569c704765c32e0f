"""A person's main habit, in a sentence. Subjects are left out, so it reads for any reader."""

from collections.abc import Iterable, Sequence

import numpy as np

from svgpcr.report.evidence import MARKED
from svgpcr.report.people import Person, Shares


def habit(person: Person, classes: Sequence[str], *, alone: bool) -> str:
    if alone:
        return "With one annotator, reliability cannot be measured."
    if person.is_expert:
        return "Named as an expert: taken as right, and so not measured."
    if person.unrated:
        return f"No verdict: people disagree, and {person.unrated}."
    if not person.is_measured:
        return "Has drawn too little to be measured."
    if np.isnan(person.reliability.value).all():
        return _of_marks(person, classes)
    return " ".join([*_left_out(person, classes), *_confusion(person, classes)])


def percent(share: float) -> str:
    return f"{share:.0%}"


def joined(names: Iterable[str]) -> str:
    """As in a sentence: "a, b and c"."""
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def _confusion(person: Person, classes: Sequence[str]) -> list[str]:
    """Of someone who fills regions: what she calls each true class."""
    rates = person.reliability
    slips = _slips(rates)
    is_sure = (slips >= MARKED) & (rates.low >= MARKED / 3)
    said, true = divmod(int((slips + is_sure).argmax()), len(classes))
    worst = f"{percent(slips[said, true])} of {classes[true]} “{classes[said]}”"
    interval = _interval(rates, said, true)
    wrong, surely_wrong = (1 - np.nanmean(one.diagonal()) for one in (rates.value, rates.high))
    scattered = (
        f"Mistakes go in every direction: on average, {percent(wrong)} of a class is misnamed."
    )
    if slips.max() < MARKED:
        if wrong >= MARKED and surely_wrong >= MARKED / 3:
            return [scattered]
        if _left_out(person, classes):
            return []
        if rates.high[said, true] > 2 * MARKED or wrong >= MARKED:
            return ["No habit shows so far, but the evidence is thin."]
        if slips.max() < 0.01:
            return ["No marked habit so far."]
        return [f"No marked habit so far. Among the classes drawn, at worst calls {worst}."]
    if not is_sure.any():
        return [f"May call {worst}, but the evidence is thin{interval}."]
    if min(rates.low[said, true], np.nan_to_num(rates.low[true, said])) > 0.5:
        back = f"{percent(slips[true, said])} of {classes[said]} “{classes[true]}”"
        return [f"Swaps two names: calls {worst}, and {back}."]
    other_way = np.delete(slips, said, axis=0).max()
    if other_way >= min(slips[said, true] / 2, rates.low[said, true]):
        return [scattered]
    taken = [label for label in np.argsort(-slips[said]) if slips[said, label] >= MARKED]
    if len(taken) == 1:
        return [f"Calls {worst}{interval}."]
    shares = joined(f"{percent(slips[said, label])} of {classes[label]}" for label in taken)
    return [f"Leans to {classes[said]}: calls {shares} “{classes[said]}”."]


def _left_out(person: Person, classes: Sequence[str]) -> list[str]:
    """Classes that a person never draws, and yet covers with another."""
    covered = np.nan_to_num(person.purity.value) * (person.area_mm2 == 0)
    return [
        f"Never draws {classes[true]}, which makes up {percent(covered[said, true])} "
        f"of what is drawn as {classes[said]}."
        for said, true in np.argwhere(covered >= MARKED)
    ]


def _of_marks(person: Person, classes: Sequence[str]) -> str:
    """Of someone who chooses what to draw. Undrawn tissue is no vote, so nothing is missed."""
    drawn, slips = np.flatnonzero(person.area_mm2), _slips(person.purity)
    what = f"Draws only {classes[drawn[0]]}" if len(drawn) == 1 else "Marks chosen spots"
    sentence = f"{what}, and {percent(person.precision)} of what is drawn is right."
    said, true = divmod(int(slips.argmax()), len(classes))
    if slips[said, true] < MARKED or person.purity.low[said, true] < MARKED / 3:
        return sentence if person.precision <= 1 - MARKED else f"No marked habit so far. {sentence}"
    return (
        f"{sentence} Of what is drawn as {classes[said]}, {percent(slips[said, true])} is "
        f"{classes[true]}{_interval(person.purity, said, true)}."
    )


def _slips(rates: Shares) -> np.ndarray:
    return np.asarray(np.nan_to_num(rates.value) * (1 - np.eye(len(rates.value))))


def _interval(rates: Shares, said: int, true: int) -> str:
    low, high = rates.low[said, true], rates.high[said, true]
    return "" if np.isnan(low) else f" (95% interval {percent(low)} to {percent(high)})"
