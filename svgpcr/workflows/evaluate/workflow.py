"""The paper's study on any study: every method trained on one part, and scored on the rest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from svgpcr.cache import Cache, FolderCache
from svgpcr.errors import StudyError
from svgpcr.options import EvaluateOptions, RunOptions, TrainOptions
from svgpcr.progress import Progress, silent
from svgpcr.study.survey import Survey
from svgpcr.study.warnings import listed
from svgpcr.workflows.evaluate.cross_validation import SQUARE_UM, CrossValidation, Trained
from svgpcr.workflows.evaluate.imitation import imitate, in_folds, in_halves
from svgpcr.workflows.evaluate.patients import by_patient, names_patients
from svgpcr.workflows.evaluate.results import Evaluation
from svgpcr.workflows.evaluate.roles import Roles, assign_roles
from svgpcr.workflows.evaluate.splits import Fold, bands, drawn_area, hold_out, is_trainable, only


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
    survey = replace(survey, experts=roles.experts)
    cv = CrossValidation(survey, train, run, cache or FolderCache(), progress, roles.scored)
    folds, how = split(cv, roles, options.folds)
    methods, notes = _possible(options.methods, roles, folds)
    trained = [
        _train(cv.within(f"Fold {number} of {len(folds)}"), fold.train, roles, methods)
        for number, fold in enumerate(folds, 1)
    ]
    imitation = None
    if "svgpcr" in methods:
        whole_patients = in_folds(cv, roles, folds, [models["svgpcr"] for models in trained])
        held_out = whole_patients if names_patients(survey) else in_halves(cv, roles)
        try:
            imitation = imitate(cv, roles, held_out)
        except StudyError as error:
            notes.append(f"Nobody's drawing was imitated. {error}")
    if roles.truth:  # The truth is met by the plain prediction.
        trained = [
            {method: replace(each, reliability={}) for method, each in models.items()}
            for models in trained
        ]
    tests = [only(fold.test, roles.scored) for fold in folds]
    return replace(scored(cv, roles, tests, trained, [how, *notes]), imitation=imitation)


def scored(
    cv: CrossValidation,
    roles: Roles,
    tests: Sequence[Survey],
    trained: Sequence[Mapping[str, Trained]],
    notes: Sequence[str],
) -> Evaluation:
    """Given each fold's test set and models."""
    found, classes = cv.held_out(tests, trained), cv.survey.classes
    return Evaluation(
        scores={
            method: each.scores(classes) | ({} if roles.truth else each.agreement())
            for method, each in found.items()
        },
        imitation=None,
        colors={name: cv.survey.colors[name] for name in classes},
        folds=[{each.name: drawn_area(each).bounds for each in test.slides} for test in tests],
        notes=[*_how_scored(cv, roles), *notes],
        by_slide={method: list(each.by_slide()) for method, each in found.items()},
        by_annotator={} if roles.truth else {m: each.by_annotator() for m, each in found.items()},
    )


def split(cv: CrossValidation, roles: Roles, n_folds: int) -> tuple[list[Fold], str]:
    """The folds, and a few sentences on how they were made."""
    survey, training = cv.survey, roles.crowd or roles.experts
    if folds := by_patient(survey, roles.scored, training, n_folds, cv.options.seed):
        return folds, " ".join(_how_dealt(survey, roles, folds, n_folds))
    if names_patients(survey):
        raise StudyError(
            "No patient can be held out, as the others have too little drawn to learn from. "
            "Have at least two classes drawn on two patients or more."
        )
    areas = bands(survey, roles.scored, n_folds, cv.gap_px)
    return [hold_out(survey, part, cv.gap_px) for part in areas], (
        f"There are too few slides to hold out whole ones, so each was cut into {n_folds} bands, "
        "with a gap between test and training. Expect lower scores on a new patient."
    )


def _how_dealt(survey: Survey, roles: Roles, folds: Sequence[Fold], asked: int) -> Iterator[str]:
    units = "patients" if names_patients(survey) else "slides"
    yield f"Whole {units} were held out, in {len(folds)} fold(s)."
    if len(folds) < asked:
        yield f"There are too few {units} for {asked}."
    unnamed = [slide.name for slide in survey.slides if not slide.patient]
    if not names_patients(survey):
        yield "If any are of one patient, say so in slides.csv, or the scores will be too high."
    elif unnamed:
        yield f"No patient is named for {listed(unnamed, 5)}, so each counts as one."
    tested = {slide.name for fold in folds for slide in fold.test.slides}
    if left := [one.name for one in only(survey, roles.scored).slides if one.name not in tested]:
        yield f"{listed(left, 5)} could not be tested: too little would be left to learn from."


def _possible(
    methods: Sequence[str], roles: Roles, folds: Sequence[Fold]
) -> tuple[list[str], list[str]]:
    """The methods that have enough to learn from in every fold, and notes on the others."""
    left_out: dict[str, list[str]] = {}
    for method in methods:
        people = roles.training_annotators(method)
        if not people and roles.crowd:
            reason = "they learn from experts, and none is named with --truth or --expert."
        elif not people:
            reason = "they learn from people who are not experts, and only experts have drawn."
        elif not all(is_trainable(fold.train, people) for fold in folds):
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
    cv: CrossValidation, train: Survey, roles: Roles, methods: Sequence[str]
) -> dict[str, Trained]:
    """One sample for the gold methods and one for the rest, each as `train` would take it."""
    trained: dict[str, Trained] = {}
    for people in roles.crowd, roles.experts:
        if theirs := [one for one in methods if roles.training_annotators(one) == people]:
            # To predict people's labels, even a gold method has to see them and rate them.
            rates_everyone = people == roles.experts and not roles.truth
            drawings = only(train, roles.scored if rates_everyone else people)
            sample = cv.sample(drawings, theirs)
            trained |= {method: cv.fit(drawings, sample, method) for method in theirs}
    return {method: trained[method] for method in methods}


def _how_scored(cv: CrossValidation, roles: Roles) -> Iterator[str]:
    if roles.truth:
        yield f"Each method's prediction is scored against what {roles.truth} drew."
    else:
        yield (
            "No truth is named, so nothing here shows whose map is right; name a --truth for "
            "that. Agreement is the Dice of a method's map with each person's held-out drawing: "
            "the mean over people, and the lowest. Log loss is on their labels, habits included."
        )
    units = "patients" if cv.resamples_patients else f"squares of {SQUARE_UM:.0f} µm"
    spread = "" if roles.truth else ", or for agreement from the spread between people"
    yield f"In brackets are 95% intervals, from resampling {units}{spread}."
    if not cv.resamples_patients:
        yield "There are too few patients for the intervals to allow for how patients differ."
