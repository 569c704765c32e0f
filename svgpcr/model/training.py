"""Fits SVGPCR: minibatches shape the kernel, then whole passes settle the posterior."""

import math
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import torch

from svgpcr.errors import StudyError
from svgpcr.model.bound import ItemTerms, item_terms, true_label_posterior
from svgpcr.model.gp import LatentGP, initial_gp
from svgpcr.model.interface import Fit, Run, TrainingSet, to_array
from svgpcr.model.reliability import (
    Reliability,
    hopeful_prior,
    mean_reliability,
    trusted_annotators,
)
from svgpcr.model.votes import Floats, Votes


@dataclass(frozen=True)
class Settings:
    paper: bool = False
    """Keeps to the published bound and its flat prior."""
    n_inducing: int = 128
    batch_size: int = 1000
    kernel_steps: int = 80
    max_passes: int = 100
    tolerance: float = 2e-5
    """Passes stop when one gains less of the bound than this, per item."""
    variance: float = 10.0
    kernel_rate: float = 0.05
    location_rate: float = 0.03
    natural_rate: float = 0.3
    temper: float = 1.0
    undrawn: bool = True


DEFAULT = Settings()
PAPER = Settings(paper=True, n_inducing=100)


@dataclass(frozen=True)
class _Batch:
    features: torch.Tensor
    votes: Votes
    weight: torch.Tensor
    """Scaled so that the batch stands for the whole set."""


def fit_svgpcr(data: TrainingSet, run: Run, settings: Settings = DEFAULT) -> Fit:
    votes = data.votes
    prior = np.ones((votes.n_classes,) * 2) if settings.paper else hopeful_prior(votes.n_classes)
    if settings.paper:
        _refuse_one_class_each(data)
    order = np.random.default_rng(run.seed).permutation(votes.n_items)
    weight = _item_weights(data) * settings.temper
    parts = np.array_split(order, math.ceil(votes.n_items / settings.batch_size))
    batches = [
        _Batch(
            run.tensor(data.features[part]),
            votes.on(part),
            run.tensor(weight[part] * votes.n_items / len(part)),
        )
        for part in parts[: settings.kernel_steps]
    ]
    whole = _Batch(run.tensor(data.features), votes, run.tensor(weight))
    gp = initial_gp(
        whole.features[order[:5000]], votes.n_classes, settings.n_inducing, settings.variance
    )
    start = (0.9 * votes.shares() + 0.1 / votes.n_classes) * weight[:, None]
    totals = None if settings.paper or not settings.undrawn else start.sum(axis=0)
    crowd = Reliability(prior, votes.confusion_counts(start), trusted_annotators(data), totals)

    curve: list[float] = []
    crowd = _shape_kernel(gp, crowd, batches, run, settings, curve)
    truth = _settle(gp, crowd, whole, run, settings, curve)
    run.on_step(1.0)
    reliability = mean_reliability(data, truth, prior)
    return Fit(gp.folded(), reliability, truth, tuple(bound / weight.sum() for bound in curve))


def _shape_kernel(
    gp: LatentGP,
    crowd: Reliability,
    batches: list[_Batch],
    run: Run,
    settings: Settings,
    curve: list[float],
) -> Reliability:
    """Adam on the kernel and the inducing locations; natural gradients on all else."""
    feature_scale = float(gp.kernel.base_kernel.lengthscale.detach()) / gp.locations.shape[1] ** 0.5
    optimizer = torch.optim.Adam(
        [
            {"params": gp.kernel.parameters(), "lr": settings.kernel_rate},
            {"params": [gp.locations], "lr": settings.location_rate * feature_scale},
        ],
        betas=(0.8, 0.95),
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, settings.kernel_steps)
    for step, batch in zip(range(settings.kernel_steps), cycle(batches)):
        projection = gp.project(batch.features)
        terms, truth = _expect(gp.mean(projection), gp.variance(projection), crowd, batch, run)
        curve.append(terms.bound(gp.kl_divergence(), crowd.kl_divergence()))
        optimizer.zero_grad()
        (-terms.expected_log_likelihood).backward()
        if step < 4:
            optimizer.zero_grad()
        optimizer.step()
        schedule.step()
        rate = settings.natural_rate
        gp.step_covariance(projection, terms.curvature, 1.0 if step == 0 else rate)
        gp.step_mean(projection, terms.slope, rate)
        if step >= settings.kernel_steps // 5:
            crowd = crowd.updated(batch.votes, to_array(truth * batch.weight[:, None]), rate)
        run.on_step(0.6 * step / settings.kernel_steps)
    return crowd


@torch.no_grad()
def _settle(
    gp: LatentGP,
    crowd: Reliability,
    whole: _Batch,
    run: Run,
    settings: Settings,
    curve: list[float],
) -> Floats:
    """Whole passes under a fixed kernel, until the bound stops rising. Returns q(z)."""
    projection = torch.cat([gp.project(part) for part in whole.features.split(4096)])
    total = float(whole.weight.sum())
    previous = -math.inf
    for index in range(settings.max_passes):
        if index % 10 in (0, 1) and (index < 2 or index % 10 == 1):
            variance = torch.cat([gp.variance(part) for part in projection.split(2048)])
        terms, truth = _expect(gp.mean(projection), variance, crowd, whole, run)
        curve.append(terms.bound(gp.kl_divergence(), crowd.kl_divergence()))
        if index > 2 and abs(curve[-1] - previous) < settings.tolerance * total:
            break
        previous = curve[-1]
        if index % 10 == 0:
            gp.step_covariance(projection, terms.curvature, 1.0 if index == 0 else 0.7)
        gp.step_mean(projection, terms.slope, 0.6)
        crowd = crowd.updated(whole.votes, to_array(truth * whole.weight[:, None]))
        run.on_step(0.6 + 0.4 * index / settings.max_passes)
    return to_array(truth)


def _expect(
    mean: torch.Tensor, variance: torch.Tensor, crowd: Reliability, batch: _Batch, run: Run
) -> tuple[ItemTerms, torch.Tensor]:
    evidence = run.tensor(batch.votes.evidence(crowd.expected_log()))
    truth = true_label_posterior(mean, evidence)
    return item_terms(mean, variance, truth, evidence, batch.weight), truth


def _item_weights(data: TrainingSet) -> Floats:
    """(item,), with mean 1: the items that an expert drew outweigh the rest together."""
    votes = data.votes
    by_expert = votes.where(data.expert[votes.annotator]).tally().any(axis=1)
    boost = np.clip(4 * (~by_expert).sum() / max(by_expert.sum(), 1), 1, 40)
    weight = np.where(by_expert, boost, 1.0)
    return np.asarray(weight / weight.mean())


def _refuse_one_class_each(data: TrainingSet) -> None:
    used = data.votes.said() > 0
    informative = (used.sum(axis=1) > 1) | data.expert
    if (used.any(axis=0) & ~used[informative].any(axis=0)).any():
        raise StudyError(
            "A class was drawn only by people who each drew that one class, and the paper's model "
            "cannot tell them from people who call everything by one name. Use the fine recipe, "
            "or have each person draw every class."
        )
