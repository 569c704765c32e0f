"""The paper's study on any study: every method trained on one part, and scored on the rest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from svgpcr.annotations.text import folded
from svgpcr.errors import StudyError
from svgpcr.features.cache import Cache, FolderCache
from svgpcr.options import EvaluateOptions, RunOptions, TrainOptions
from svgpcr.progress import Progress, silent
from svgpcr.study.survey import Survey
from svgpcr.workflows.evaluation.imitation import imitate
from svgpcr.workflows.evaluation.metrics import Estimate, cell_scores, joined, pixel_scores
from svgpcr.workflows.evaluation.results import Evaluation
from svgpcr.workflows.evaluation.splits import (
    Fold,
    bands,
    by_slide,
    hold_out,
    only,
    require_two_classes,
    shared_halves,
)
from svgpcr.workflows.evaluation.trial import ENOUGH_SLIDES, SQUARE_UM, Trained, Trial


@dataclass(frozen=True)
class Roles:
    """Whose drawings serve for what."""

    truth: str | None
    experts: tuple[str, ...]
    """The truth and the named experts, from whom the gold methods learn."""
    crowd: tuple[str, ...]
    """Everyone else. No other method sees an expert's drawing."""

    @property
    def scored(self) -> tuple[str, ...]:
        return (self.truth,) if self.truth else (*self.experts, *self.crowd)

    def teachers(self, method: str) -> tuple[str, ...]:
        return self.experts if method.endswith("-gold") else self.crowd


def evaluate(
    survey: Survey,
    options: EvaluateOptions = EvaluateOptions(),
    train: TrainOptions = TrainOptions(),
    run: RunOptions = RunOptions(),
    cache: Cache | None = None,
    progress: Progress = silent,
) -> Evaluation:
    survey.require_trainable()
    roles = assign_roles(survey, options.truth)
    methods, notes = _possible(options.methods, roles)
    trial = Trial(
        replace(survey, experts=roles.experts),
        train,
        run,
        cache or FolderCache(),
        progress,
        resamples_slides=len(only(survey, roles.scored).slides) >= ENOUGH_SLIDES,
    )
    folds, how = _split(trial, roles, options.folds)
    trained = [
        _train(trial.within(f"Fold {number} of {len(folds)}"), fold.train, roles, methods)
        for number, fold in enumerate(folds, 1)
    ]
    scores = score(trial, [only(fold.test, roles.scored) for fold in folds], trained)

    imitation = None
    if "svgpcr" in methods:
        try:
            halves = shared_halves(only(survey, roles.crowd), run)
            imitation = imitate(trial, halves, roles.crowd, roles.truth)
        except StudyError as error:
            notes.append(f"Nobody's drawing was imitated. {error}")
    colors = {name: survey.colors[name] for name in survey.classes}
    return Evaluation(scores, imitation, colors, [*_how_scored(trial, roles), how, *notes])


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


def score(
    trial: Trial, tests: Sequence[Survey], trained: Sequence[Mapping[str, Trained]]
) -> dict[str, dict[str, Estimate]]:
    """Each method's scores over all folds together, given each fold's test set and models."""
    cells, overlaps = [], []
    for number, (test, models) in enumerate(zip(tests, trained, strict=True), 1):
        part = trial.within(f"Scoring fold {number} of {len(tests)}")
        cells.append(part.cells(test, models))
        overlaps.append(part.overlaps(test, models))
    return {
        name: cell_scores(joined([fold[name] for fold in cells]))
        | pixel_scores(joined([fold[name] for fold in overlaps]), trial.survey.classes)
        for name in trained[0]
    }


def _possible(methods: Sequence[str], roles: Roles) -> tuple[list[str], list[str]]:
    """The methods that have someone to learn from, and a note on the others."""
    possible = [method for method in methods if roles.teachers(method)]
    left_out = ", ".join(method for method in methods if method not in possible)
    reason = (
        "they learn from experts, and none is named with --truth or --expert."
        if roles.crowd
        else "they learn from people who are not experts, and only experts have drawn."
    )
    if not possible:
        raise StudyError(f"The methods chosen ({left_out}) cannot be trained: {reason}")
    return possible, [f"Some methods ({left_out}) were left out: {reason}"] if left_out else []


def _split(trial: Trial, roles: Roles, n_folds: int) -> tuple[list[Fold], str]:
    if folds := by_slide(trial.survey, roles.scored, n_folds, trial.options.seed):
        held = "; then ".join(", ".join(each.name for each in fold.test.slides) for fold in folds)
        return folds, f"Whole slides were held out: {held}."
    areas = bands(trial.survey, roles.scored, n_folds, trial.gap_px)
    return [hold_out(trial.survey, part, trial.gap_px) for part in areas], (
        f"There are too few slides to hold out whole ones, so each was cut into {n_folds} bands, "
        "with a gap between test and training. Expect lower scores on a new slide."
    )


def _train(trial: Trial, train: Survey, roles: Roles, methods: Sequence[str]) -> dict[str, Trained]:
    """One sample for the gold methods and one for the rest, each as `train` would take it."""
    trained = {}
    for teachers in roles.crowd, roles.experts:
        if pupils := [method for method in methods if roles.teachers(method) == teachers]:
            # To predict people's labels, even a gold method has to see them and rate them.
            rates_everyone = teachers == roles.experts and not roles.truth
            drawings = only(train, roles.scored if rates_everyone else teachers)
            require_two_classes(only(train, teachers), pupils[0])
            sample = trial.sample(drawings, pupils)
            trained |= {method: trial.fit(drawings, sample, method) for method in pupils}
    if roles.truth:  # The truth is met by the plain prediction.
        return {method: replace(trained[method], reliability={}) for method in methods}
    return {method: trained[method] for method in methods}


def _how_scored(trial: Trial, roles: Roles) -> Iterator[str]:
    if roles.truth:
        yield f"Each method's prediction is scored against what {roles.truth} drew."
    else:
        yield (
            "No truth is named, so each method predicts every person's held-out labels, habits "
            "included. That does not show whose map is right; name a --truth for that."
        )
    units = "slides" if trial.resamples_slides else f"squares of {SQUARE_UM:.0f} µm"
    yield f"In brackets are 95% intervals, from resampling {units}."
