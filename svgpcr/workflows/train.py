"""Training: drawings to votes on cells, votes and features to a classifier and reliabilities."""

from dataclasses import replace

import numpy as np
import torch

from svgpcr.cache import Cache, cache_key
from svgpcr.errors import StudyError
from svgpcr.features.extractor import Extractor
from svgpcr.features.novelty import fit_novelty
from svgpcr.hardware import choose_device
from svgpcr.maps.comparison import fit_baseline
from svgpcr.model import methods
from svgpcr.model.interface import Fit, least_share
from svgpcr.options import RunOptions, TrainOptions
from svgpcr.progress import Progress, silent
from svgpcr.sampling.cells import CellSample, sample_cells
from svgpcr.study.survey import Survey
from svgpcr.trained.model import TissueModel
from svgpcr.trained.recording import record_crowd
from svgpcr.trained.self_check import self_check

UNFILLED_WEIGHT = 0.1
"""The regions filled may be few, so all other drawn cells count this much, as an even mix."""


def train(
    survey: Survey,
    options: TrainOptions = TrainOptions(),
    run: RunOptions = RunOptions(),
    cache: Cache | None = None,
    progress: Progress = silent,
) -> TissueModel:
    survey.require_trainable()
    sample = sample_cells(survey, options, run, cache, progress)
    unsampled = _unsampled(survey, sample)
    model, fit = fit_model(survey, sample, options, run, progress)
    warnings = (*survey.warnings, *unsampled, *self_check(survey, sample, model))
    survey = replace(survey, warnings=warnings)
    crowd = record_crowd(survey, sample, fit)
    baseline = fit_baseline(model, survey, sample, Extractor(sample.spec, run, cache), progress)
    key = training_key(survey, options, run)
    return replace(model, crowd=crowd, baseline=baseline, training_key=key)


def fit_model(
    survey: Survey,
    sample: CellSample,
    options: TrainOptions,
    run: RunOptions,
    progress: Progress = silent,
) -> tuple[TissueModel, Fit]:
    fit = methods.fit(
        options.method,
        sample.data,
        seed=options.seed,
        paper=options.recipe == "paper",
        device=choose_device(run),
        on_step=lambda done: progress("Learning from the votes", done),
    )
    features, labels = sample.data.features, fit.true_label_proba.argmax(axis=1)
    model = TissueModel(
        classes=survey.classes,
        colors=dict(survey.colors),
        method=options.method,
        features=sample.spec,
        class_weights=_class_weights(sample, fit, options),
        projection=sample.projection,
        novelty=fit_novelty(torch.from_numpy(features), torch.from_numpy(labels)),
        classifier=fit.classifier.tensors(),
    )
    return model, fit


def training_key(survey: Survey, options: TrainOptions, run: RunOptions) -> str:
    """Where two keys are equal, so is all that the model is learnt from."""
    return cache_key(survey.fingerprint(), options, run.weights, run.precision)


def _class_weights(sample: CellSample, fit: Fit, options: TrainOptions) -> tuple[float, ...]:
    """Takes the classes' odds halfway from even to their mix in the regions that people filled.

    Dabs and outlines of one class show nothing of how common a class is.
    """
    if options.recipe == "paper":
        return (1.0,) * len(fit.odds)
    data = sample.data
    is_filled = data.votes.where(sample.coverage.fills[data.votes.annotator]).voters() > 0
    mix = np.where(is_filled[:, None], fit.true_label_proba, 1 / len(fit.odds))
    mix = np.average(mix, axis=0, weights=data.weight * np.where(is_filled, 1, UNFILLED_WEIGHT))
    wanted, learnt = np.maximum([mix, fit.odds], least_share(len(mix)))
    return tuple((wanted**0.5 / learnt).round(3).tolist())


def _unsampled(survey: Survey, sample: CellSample) -> list[str]:
    """Warnings for the classes with no vote; an error if fewer than two are left."""
    counts = sample.data.votes.said().sum(axis=0)
    missing = [name for name, count in zip(survey.classes, counts, strict=True) if not count]
    advice = "covers too little tissue to learn from. Draw larger regions of it, on stained tissue."
    if np.count_nonzero(counts) < 2:
        raise StudyError(f"What is drawn as {missing[0]!r} {advice}")
    return [f"What is drawn as {name!r} {advice}" for name in missing]
