"""The workflows as functions, for notebooks and for the command.

Options are keywords, named as in `svgpcr.options`. Warnings go to the logger `svgpcr`. A function
imports its workflow only once its input is known to be sound, as torch takes seconds to load.
"""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from svgpcr.errors import OptionError, SvgpcrError
from svgpcr.keywords import Keywords
from svgpcr.options import (
    EvaluateOptions,
    PredictOptions,
    RunOptions,
    SlideOptions,
    TrainOptions,
)
from svgpcr.output import refuse_to_replace
from svgpcr.progress import Progress, silent

if TYPE_CHECKING:
    from svgpcr.annotations.region import Region
    from svgpcr.maps.stored import StoredMap
    from svgpcr.maps.tissue_map import TissueMap
    from svgpcr.slides.slide import Slide
    from svgpcr.study.study import Study
    from svgpcr.study.survey import Survey
    from svgpcr.trained.model import TissueModel
    from svgpcr.workflows.check import Checked
    from svgpcr.workflows.consensus.results import Consensus
    from svgpcr.workflows.describe import Description
    from svgpcr.workflows.evaluate.results import Evaluation
    from svgpcr.workflows.measure.results import Measurements

PathLike = Path | str
ON_A_SERVER = ("girder:", "http://", "https://")

log = logging.getLogger("svgpcr")


def check(study: "PathLike | Study", *, progress: Progress = silent, **options: Any) -> "Checked":
    """Who drew how much of what in a study, and what was skipped."""
    from svgpcr.workflows import check as workflow

    training = set(vars(TrainOptions())) - {"experts"}
    chosen = Keywords(options, TrainOptions, SlideOptions, without=training)
    return workflow.check(_study(study, chosen), chosen[TrainOptions].experts, progress)


def train(
    study: "PathLike | Study",
    *,
    corrections: str | None = None,
    output: PathLike | None = None,
    progress: Progress = silent,
    **options: Any,
) -> "TissueModel":
    """Learns a tissue classifier and everyone's reliability, and saves them to any `output`.

    `corrections` names the person whose corrections stand, where they would only be votes.
    """
    from svgpcr.study.corrections import Uncorrected
    from svgpcr.study.survey import survey

    chosen = Keywords(options, TrainOptions, SlideOptions, RunOptions)
    training, run = chosen[TrainOptions], chosen[RunOptions]
    if output is not None:
        refuse_to_replace([_local(output)], lambda path: bool(load(path)))
    opened = _study(study, chosen)
    uncorrected = Uncorrected(opened, corrections) if corrections else None
    surveyed = survey(uncorrected or opened, training.experts, progress)
    hers = uncorrected.corrections() if uncorrected else []
    surveyed.require_trainable()

    from svgpcr.workflows import train as workflow

    model = workflow.train(surveyed, training, run, progress=progress)
    warnings = model.crowd.warnings if model.crowd else ()
    if hers:
        from svgpcr.workflows.refine.teaching import refine

        model = refine(model, hers, run, progress=progress)
    if output is not None:
        model.save(output)
    _warn(warnings)
    return model


def load(path: PathLike) -> "TissueModel":
    """The model in a file."""
    from svgpcr.trained.model import load_model

    return load_model(_local(path))


def predict(
    model: "PathLike | TissueModel",
    slide: "PathLike | Slide",
    *,
    region: "Region | Iterable[Region] | None" = None,
    output: PathLike | None = None,
    progress: Progress = silent,
    **options: Any,
) -> "TissueMap":
    """Maps a slide, or a `region` of it, and writes the map's files into any `output` folder."""
    from svgpcr.annotations.region import read_region

    chosen = Keywords(options, PredictOptions, SlideOptions, RunOptions)
    shape, opened = read_region(region), _slide(slide, chosen)
    folder = None if output is None else _local(output)

    from svgpcr.workflows import predict as workflow

    mapping, run = chosen[PredictOptions], chosen[RunOptions]
    (done,) = workflow.predict(
        _model(model), [lambda: opened], folder, mapping, run, shape, progress
    )
    if isinstance(done, SvgpcrError):
        raise done
    _warn(done.tissue_map.remarks)
    return done.tissue_map


def evaluate(
    study: "PathLike | Study",
    *,
    model: "PathLike | TissueModel | None" = None,
    output: PathLike | None = None,
    progress: Progress = silent,
    **options: Any,
) -> "Evaluation":
    """Compares the methods on held-out patients, or scores a saved `model` on the whole study."""
    from svgpcr.workflows.evaluate.files import evaluation_result

    groups = EvaluateOptions, TrainOptions, SlideOptions, RunOptions
    chosen = Keywords(options, *groups, without={"method"})
    scoring, training, run = chosen[EvaluateOptions], chosen[TrainOptions], chosen[RunOptions]
    if output is not None:
        evaluation_result(_local(output)).check()
    surveyed = _survey(study, chosen, progress)
    if model is None:
        surveyed.require_trainable()

    from svgpcr.workflows.evaluate import saved_model, workflow

    if model is None:
        evaluation = workflow.evaluate(surveyed, scoring, training, run, progress=progress)
    else:
        evaluation = saved_model.evaluate(
            _model(model), surveyed, scoring, training, run, progress=progress
        )
    if output is not None:
        evaluation.write(output)
    _warn(surveyed.warnings)
    return evaluation


def consensus(
    study: "PathLike | Study",
    *,
    model: "PathLike | TissueModel | None" = None,
    output: PathLike | None = None,
    progress: Progress = silent,
    **options: Any,
) -> "Consensus":
    """The inferred truth on all that was drawn, and people's agreement, written to any `output`.

    Without a `model`, it trains one.
    """
    from svgpcr.workflows.consensus.files import check_folder

    chosen = Keywords(options, TrainOptions, SlideOptions, RunOptions)
    training, run = chosen[TrainOptions], chosen[RunOptions]
    if model is not None and training != TrainOptions(experts=training.experts):
        raise OptionError("With a model nothing is trained. Leave out the options for training.")
    surveyed, folder = _survey(study, chosen, progress), None if output is None else _local(output)
    if folder is not None:
        check_folder(folder, surveyed.slides)
    if model is None:
        surveyed.require_trainable()

    from svgpcr.workflows import train as training_workflow
    from svgpcr.workflows.consensus import workflow

    doubts: Iterable[str] = ()
    if model is None:
        model = training_workflow.train(surveyed, training, run, progress=progress)
        doubts = model.crowd.warnings if model.crowd else ()
    found = workflow.consensus(_model(model), surveyed, folder, run, progress=progress)
    _warn(dict.fromkeys([*doubts, *found.warnings]))
    return found


def measure(
    maps: "PathLike | Iterable[PathLike | StoredMap]",
    *,
    within: PathLike | None = None,
    ratios: Mapping[str, str] | Iterable[str] | str = (),
    study: "PathLike | Study | None" = None,
    evaluation: PathLike | None = None,
    output: PathLike | None = None,
    sheet: bool = True,
    progress: Progress = silent,
) -> "Measurements":
    """A row of areas, shares and `ratios` for each map in a folder, written to any `output`.

    `within` is a class drawn in `study`, a GeoJSON file, or a folder with one for each slide.
    `evaluation` is the folder of one, whose errors give each share an interval.
    """
    from svgpcr.maps.folders import find_maps
    from svgpcr.workflows.measure import workflow
    from svgpcr.workflows.measure.results import measurements_result

    if output is not None:
        measurements_result(_local(output), sheet).check()
    found = find_maps([_local(maps)] if isinstance(maps, PathLike) else maps)
    opened = None if study is None else _study(study, Keywords({}))
    errors = None if evaluation is None else _local(evaluation)
    measured = workflow.measure(found, within, ratios, opened, errors, progress)
    if output is not None:
        measured.write(output, sheet, progress)
    _warn(measured.warnings)
    return measured


def describe(model: "PathLike | TissueModel") -> "Description":
    """What a model is, with a paragraph for a paper's methods."""
    from svgpcr.workflows import describe as workflow

    return workflow.describe(_model(model))


def _model(model: "PathLike | TissueModel") -> "TissueModel":
    return load(model) if isinstance(model, PathLike) else model


def _slide(slide: "PathLike | Slide", chosen: Keywords) -> "Slide":
    from svgpcr.study.local import open_slide

    if isinstance(slide, PathLike):
        return open_slide(_local(slide), chosen[SlideOptions])
    _require_no_slide_options(chosen)
    return slide


def _study(study: "PathLike | Study", chosen: Keywords) -> "Study":
    from svgpcr.study.local import LocalStudy

    if isinstance(study, PathLike):
        return LocalStudy(_local(study), chosen[SlideOptions])
    _require_no_slide_options(chosen)
    return study


def _survey(study: "PathLike | Study", chosen: Keywords, progress: Progress) -> "Survey":
    from svgpcr.study.survey import survey

    return survey(_study(study, chosen), chosen[TrainOptions].experts, progress)


def _local(path: PathLike) -> Path:
    if str(path).startswith(ON_A_SERVER):
        raise OptionError(
            "An address on a server cannot be opened here. Open it with svgpcr_client, and pass "
            "the study, slide or model that it gives."
        )
    return Path(path).expanduser()


def _require_no_slide_options(chosen: Keywords) -> None:
    if chosen[SlideOptions] != SlideOptions():
        raise OptionError(
            "A pixel size or frame is settled as a slide is opened. Pass a path, or give these "
            "options where you open the slide or study."
        )


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        log.warning(message)
