"""Whose drawings are learnt from, and whose are scored against."""

from dataclasses import dataclass

from svgpcr.annotations.text import folded
from svgpcr.errors import StudyError
from svgpcr.study.survey import Survey


@dataclass(frozen=True)
class Roles:
    truth: str | None
    experts: tuple[str, ...]
    """The truth and the named experts, from whom the gold methods learn."""
    crowd: tuple[str, ...]
    """Everyone else. No other method sees an expert's drawing."""

    @property
    def scored(self) -> tuple[str, ...]:
        return (self.truth,) if self.truth else (*self.experts, *self.crowd)

    def training_annotators(self, method: str) -> tuple[str, ...]:
        return self.experts if method.endswith("-gold") else self.crowd


def assign_roles(survey: Survey, truth: str | None) -> Roles:
    known = {folded(name): name for name in survey.annotators}
    if truth and folded(truth) not in known:
        raise StudyError(
            f"No drawing by {truth} was found to score against. "
            f"Give --truth one of: {', '.join(survey.annotators)}."
        )
    truth = known[folded(truth)] if truth else None
    experts = tuple(name for name in survey.annotators if name in (truth, *survey.experts))
    return Roles(truth, experts, tuple(name for name in survey.annotators if name not in experts))
