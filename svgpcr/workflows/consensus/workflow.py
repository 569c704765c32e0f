"""From a study's drawings and a model to the consensus on each slide, and people's agreement."""

from collections.abc import Iterator
from pathlib import Path

from svgpcr.cache import Cache
from svgpcr.errors import StudyError
from svgpcr.options import RunOptions
from svgpcr.progress import Progress, silent
from svgpcr.report.design import dispute
from svgpcr.study.survey import Survey
from svgpcr.study.warnings import listed
from svgpcr.trained.model import TissueModel
from svgpcr.workflows.consensus.agreement import count_agreement
from svgpcr.workflows.consensus.results import Consensus
from svgpcr.workflows.consensus.truth import Truth


def consensus(
    model: TissueModel,
    survey: Survey,
    folder: Path | None = None,
    run: RunOptions = RunOptions(),
    cache: Cache | None = None,
    progress: Progress = silent,
) -> Consensus:
    """Each slide's files are written into any `folder` as soon as it is done."""
    truth = Truth(model, survey, run, cache)
    if not truth.slides:
        raise StudyError(
            f"Nobody has drawn any of the model's classes ({listed(model.classes, 6)}) in "
            f"{survey.name}. Use a model that was trained on this study."
        )
    agreement = count_agreement(survey, progress)
    areas_mm2, warnings = {}, [*survey.warnings, *_unknown_to(model, survey)]
    warnings += [point.finding for point in dispute(model.crowd)] if model.crowd else []
    for name in truth.slides:
        found = truth.map(name, progress)
        if folder is not None:
            found.save(folder)
        areas_mm2[name] = found.areas_mm2
        warnings += found.remarks
    result = Consensus(truth, agreement, areas_mm2, tuple(dict.fromkeys(warnings)))
    if folder is not None:
        result.write_tables(folder)
    return result


def _unknown_to(model: TissueModel, survey: Survey) -> Iterator[str]:
    known = {*model.annotators, *survey.experts}
    if people := [name for name in survey.annotators if name not in known]:
        yield (
            f"The model has not measured {listed(people, 6)}, whose drawings are therefore "
            "trusted as careful work. Train on this study to weigh them."
        )
    if classes := [name for name in survey.classes if name not in model.classes]:
        yield (
            f"The model has no class {listed(classes, 6)}, so those drawings are left out of the "
            "consensus. Train on this study to take them in."
        )
