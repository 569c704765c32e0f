"""Scoring a saved model on a test study, with no training."""

from collections.abc import Iterator
from dataclasses import replace

from svgpcr.annotations.text import folded
from svgpcr.cache import Cache, FolderCache
from svgpcr.errors import OptionError, StudyError
from svgpcr.options import EvaluateOptions, RunOptions, TrainOptions
from svgpcr.progress import Progress, silent
from svgpcr.study.survey import Survey
from svgpcr.study.warnings import listed
from svgpcr.trained.model import TissueModel
from svgpcr.workflows.evaluate.cross_validation import CrossValidation, Trained
from svgpcr.workflows.evaluate.patients import patients_of
from svgpcr.workflows.evaluate.results import Evaluation
from svgpcr.workflows.evaluate.roles import assign_roles
from svgpcr.workflows.evaluate.splits import only, with_slides
from svgpcr.workflows.evaluate.workflow import scored


def evaluate(
    model: TissueModel,
    survey: Survey,
    options: EvaluateOptions = EvaluateOptions(),
    train: TrainOptions = TrainOptions(),
    run: RunOptions = RunOptions(),
    cache: Cache | None = None,
    progress: Progress = silent,
) -> Evaluation:
    _require_nothing_to_train(options, train)
    roles = assign_roles(survey, options.truth)
    test = _in_classes_of(model, only(survey, roles.scored))
    if not test.slides:
        raise StudyError(
            f"Nothing to score against is drawn as a class of the model: "
            f"{', '.join(model.classes)}. Merge the study's classes into those in svgpcr.yaml."
        )
    cv = CrossValidation(
        test,
        replace(train, recipe=model.features.recipe),
        run,
        cache or FolderCache(),
        progress,
        roles.scored,
        saved_spec=model.features,
    )
    habits = {} if roles.truth else dict(zip(model.annotators, model.reliability, strict=True))
    trained = {model.method: Trained(model, habits)}
    notes = [*_notes(model, survey, test)]
    return replace(scored(cv, roles, [test], [trained], notes), model_hash=model.hash)


def _require_nothing_to_train(options: EvaluateOptions, train: TrainOptions) -> None:
    given = vars(options) | vars(train)
    unused = vars(EvaluateOptions(options.truth)) | vars(TrainOptions(experts=train.experts))
    if names := [name for name in given if given[name] != unused[name] and name != "seed"]:
        raise OptionError(f"A saved model is scored as it is. Leave out {', '.join(names)}.")


def _in_classes_of(model: TissueModel, survey: Survey) -> Survey:
    """Spelt and numbered as the model's are. What is drawn as any other class is left out."""
    spelt = {folded(name): name for name in model.classes}
    slides = []
    for slide in survey.slides:
        drawn = {
            person: {spelt[folded(name)]: by[name] for name in by if folded(name) in spelt}
            for person, by in slide.drawn.items()
        }
        slides.append(replace(slide, drawn={person: by for person, by in drawn.items() if by}))
    return replace(with_slides(survey, slides), classes=model.classes, colors=model.colors)


def _notes(model: TissueModel, survey: Survey, test: Survey) -> Iterator[str]:
    yield f"The model {model.hash} was scored on {len(test.slides)} slide(s). Nothing was trained."
    known = set(map(folded, model.classes))
    if unknown := [name for name in survey.classes if folded(name) not in known]:
        yield f"The model does not know {listed(unknown, 5)}, so what is drawn so is not scored."
    if model.crowd is None:
        yield "A published model does not name its slides. Make sure that none of them is here."
        return
    patients = {folded(work.patient) for work in model.crowd.work if work.patient}
    learnt = {work.slide for work in model.crowd.work} | {
        slide.name
        for slide in survey.slides
        if folded(slide.patient or "") in patients or model.corrections_on(slide.slide)
    }
    seen = {name for names in patients_of(survey) if names & learnt for name in names}
    if both := [slide.name for slide in test.slides if slide.name in seen]:
        yield (
            f"Caution: it seems that the model was trained on {listed(both, 5)}, or on other "
            "slides of the same patients. If so, these scores are too high for a new patient."
        )
