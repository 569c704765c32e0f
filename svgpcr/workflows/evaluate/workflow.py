"""The paper's study on any study: every method trained on one part, and scored on the rest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from svgpcr.annotations.text import folded
from svgpcr.cache import Cache, FolderCache
from svgpcr.errors import StudyError
from svgpcr.options import EvaluateOptions, RunOptions, TrainOptions
from svgpcr.progress import Progress, silent
from svgpcr.study.survey import Survey
from svgpcr.workflows.evaluate.cross_validation import (
    ENOUGH_SLIDES,
    SQUARE_UM,
    CrossValidation,
    Trained,
)
from svgpcr.workflows.evaluate.imitation import imitate
from svgpcr.workflows.evaluate.metrics import Estimate, cell_scores, joined, pixel_scores
from svgpcr.workflows.evaluate.results import Evaluation
from svgpcr.workflows.evaluate.splits import (
    Fold,
    bands,
    by_slide,
    drawn_area,
    hold_out,
    is_trainable,
    only,
    shared_halves,
)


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

    def training_annotators(self, method: str) -> tuple[str, ...]:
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
    validation = CrossValidation(
        replace(survey, experts=roles.experts),
        train,
        run,
        cache or FolderCache(),
        progress,
        resamples_slides=len(only(survey, roles.scored).slides) >= ENOUGH_SLIDES,
    )
    folds, how = split(validation, roles, options.folds)
    methods, notes = _possible(options.methods, roles, folds)
    trained = [
        _train(validation.within(f"Fold {number} of {len(folds)}"), fold.train, roles, methods)
        for number, fold in enumerate(folds, 1)
    ]
    tests = [only(fold.test, roles.scored) for fold in folds]
    scores = score(validation, tests, trained)

    imitation = None
    if "svgpcr" in methods:
        try:
            halves = shared_halves(only(survey, roles.crowd))
            imitation = imitate(validation, halves, roles.crowd, roles.truth)
        except StudyError as error:
            notes.append(f"Nobody's drawing was imitated. {error}")
    colors = {name: survey.colors[name] for name in survey.classes}
    held_out = [{each.name: drawn_area(each).bounds for each in test.slides} for test in tests]
    return Evaluation(
        scores, imitation, colors, held_out, [*_how_scored(validation, roles), how, *notes]
    )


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
    validation: CrossValidation, tests: Sequence[Survey], trained: Sequence[Mapping[str, Trained]]
) -> dict[str, dict[str, Estimate]]:
    """Each method's scores over all folds together, given each fold's test set and models."""
    cells, overlaps = [], []
    for number, (test, models) in enumerate(zip(tests, trained, strict=True), 1):
        part = validation.within(f"Scoring fold {number} of {len(tests)}")
        cells.append(part.cells(test, models))
        overlaps.append(part.overlaps(test, models))
    return {
        name: cell_scores(joined([fold[name] for fold in cells]))
        | pixel_scores(joined([fold[name] for fold in overlaps]), validation.survey.classes)
        for name in trained[0]
    }


def split(validation: CrossValidation, roles: Roles, n_folds: int) -> tuple[list[Fold], str]:
    """The folds, and a sentence on how they were made."""
    training_annotators = roles.crowd or roles.experts
    if folds := by_slide(
        validation.survey, roles.scored, training_annotators, n_folds, validation.options.seed
    ):
        return folds, f"Whole slides were held out, in {n_folds} folds."
    areas = bands(validation.survey, roles.scored, n_folds, validation.gap_px)
    return [hold_out(validation.survey, part, validation.gap_px) for part in areas], (
        f"There are too few slides to hold out whole ones, so each was cut into {n_folds} bands, "
        "with a gap between test and training. Expect lower scores on a new slide."
    )


def _possible(
    methods: Sequence[str], roles: Roles, folds: Sequence[Fold]
) -> tuple[list[str], list[str]]:
    """The methods that have enough to learn from in every fold, and notes on the others."""
    left_out: dict[str, list[str]] = {}
    for method in methods:
        training_annotators = roles.training_annotators(method)
        if not training_annotators and roles.crowd:
            reason = "they learn from experts, and none is named with --truth or --expert."
        elif not training_annotators:
            reason = "they learn from people who are not experts, and only experts have drawn."
        elif not all(is_trainable(fold.train, training_annotators) for fold in folds):
            reason = (
                "away from the test regions they have fewer than two classes to learn from. "
                "Have each class drawn in more places."
            )
        else:
            continue
        left_out.setdefault(reason, []).append(method)
    notes = [f"Cannot train {', '.join(names)}: {reason}" for reason, names in left_out.items()]
    possible = [one for one in methods if not any(one in names for names in left_out.values())]
    if not possible:
        raise StudyError(" ".join(notes) or "Name at least one method to evaluate.")
    return possible, notes


def _train(
    validation: CrossValidation, train: Survey, roles: Roles, methods: Sequence[str]
) -> dict[str, Trained]:
    """One sample for the gold methods and one for the rest, each as `train` would take it."""
    trained: dict[str, Trained] = {}
    for training_annotators in roles.crowd, roles.experts:
        if learners := [
            method for method in methods if roles.training_annotators(method) == training_annotators
        ]:
            # To predict people's labels, even a gold method has to see them and rate them.
            rates_everyone = training_annotators == roles.experts and not roles.truth
            drawings = only(train, roles.scored if rates_everyone else training_annotators)
            sample = validation.sample(drawings, learners)
            trained |= {method: validation.fit(drawings, sample, method) for method in learners}
    if roles.truth:  # The truth is met by the plain prediction.
        return {method: replace(trained[method], reliability={}) for method in methods}
    return {method: trained[method] for method in methods}


def _how_scored(validation: CrossValidation, roles: Roles) -> Iterator[str]:
    if roles.truth:
        yield f"Each method's prediction is scored against what {roles.truth} drew."
    else:
        yield (
            "No truth is named, so each method predicts every person's held-out labels, habits "
            "included. That does not show whose map is right; name a --truth for that."
        )
    units = "slides" if validation.resamples_slides else f"squares of {SQUARE_UM:.0f} µm"
    yield f"In brackets are 95% intervals, from resampling {units}."
