"""Fits SVGPCR: minibatches shape the kernel, then whole passes settle the posterior.

On tissue, the classifier is then learnt once more, from the votes that were made with care.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch

from svgpcr.errors import StudyError
from svgpcr.model.adam import Adam
from svgpcr.model.held_out import held_out_probabilities
from svgpcr.model.interface import Fit, Run, TrainingSet, to_array
from svgpcr.model.lapses import Lapses
from svgpcr.model.reliability import initial_reliability, mean_reliability, trusted_annotators
from svgpcr.model.svgp.elbo import ItemTerms, item_terms, true_label_posterior
from svgpcr.model.svgp.gp import initial_gp
from svgpcr.model.votes import Floats, Indices, Votes
from svgpcr.model.weighting import credence, expert_weights, vote_discounts

BATCH_SIZE = 1000
KERNEL_RATE = 0.05
LOCATION_RATE = 0.04
"""As a share of the lengthscale: about how far an inducing location moves in a step."""
BATCH_RATE, PASS_RATE = 0.3, 0.6
"""Natural-gradient step sizes. The softmax couples the classes, so a full step overshoots."""
WARM_UP_STEPS = 8
"""The kernel and the confusion matrices wait until the classifier has learnt something."""
COVARIANCE_EVERY = 8
"""q(u)'s covariance costs ten times what its mean does, and changes slowly."""


@dataclass(frozen=True)
class Settings:
    paper: bool = False
    """Keeps to the published bound and its flat prior."""
    n_inducing: int = 128
    kernel_steps: int = 60
    max_passes: int = 100
    tolerance: float = 2e-5
    """Passes stop when one changes the bound by less than this, per item."""


DEFAULT = Settings()
PAPER = Settings(paper=True, n_inducing=100)


def fit_svgpcr(data: TrainingSet, run: Run, settings: Settings = DEFAULT) -> Fit:
    if settings.paper:
        _refuse_one_class_each(data)
    # An expert's cells already show the classifier where the others went wrong.
    places = None if settings.paper or trusted_annotators(data).any() else data.places
    rounds = 1 if places is None else 2
    first = _Training(data, expert_weights(data), _part_of(run, 0, rounds), settings)
    truth, gp = first.fit(), first.gp
    if places is not None:
        classify = partial(held_out_probabilities, first.projection, data)
        lapses = Lapses(data.votes, places, first.crowd.expected_log())
        labels, weight, truth = lapses.without(truth, classify)
        second = _Training(data.taught_by(labels), weight, _part_of(run, 1, rounds), settings)
        second.fit()
        gp = second.gp
    run.on_step(1.0)
    reliability = mean_reliability(data, truth, first.crowd.prior)
    return Fit(gp.folded(), reliability, truth, tuple(first.curve))


def _part_of(run: Run, index: int, count: int) -> Run:
    return replace(run, on_step=lambda done: run.on_step((index + done) / count))


@dataclass(frozen=True)
class _Batch:
    votes: Votes
    weight: Floats
    """(item,), scaled so that the batch stands for the whole set."""
    discount: Floats


class _Training:
    def __init__(self, data: TrainingSet, weight: Floats, run: Run, settings: Settings) -> None:
        self.run, self.settings, self.votes = run, settings, data.votes
        self.features = run.tensor(data.features)
        self.order = np.random.default_rng(run.seed).permutation(data.votes.n_items)
        self.weight = weight
        self.discount = np.ones_like(self.weight) if settings.paper else vote_discounts(data)
        _, region, sizes = np.unique(data.region, return_inverse=True, return_counts=True)
        self.region_size = sizes[region]
        self.gp = initial_gp(self.features, self.order, data.votes.n_classes, settings.n_inducing)
        self.crowd = initial_reliability(data, self.weight, settings.paper)
        self.curve: list[float] = []

    def fit(self) -> Floats:
        """Returns q(z)."""
        self.shape_kernel()
        return self.settle()

    def shape_kernel(self) -> None:
        """Adam on the kernel and the inducing locations, with natural gradients on the rest."""
        gp, n_steps = self.gp, self.settings.kernel_steps
        location_rate = LOCATION_RATE * gp.lengthscale.item() / math.sqrt(gp.locations.shape[1])
        rates = [(value, KERNEL_RATE) for value in gp.kernel.parameters()]
        adam = Adam([*rates, (gp.locations, location_rate)], n_steps - WARM_UP_STEPS)
        parts = np.array_split(self.order, math.ceil(len(self.order) / BATCH_SIZE))
        for step in range(n_steps):
            items = parts[step % len(parts)]
            batch = self._batch(items)
            with torch.set_grad_enabled(step >= WARM_UP_STEPS):
                projection = gp.project(self.features[items])
                terms, truth = self._evaluate(batch, gp.mean(projection), gp.variance(projection))
            if step >= WARM_UP_STEPS:
                adam.descend(-terms.expected_log_likelihood)
                mass = truth * batch.weight[:, None]
                self.crowd = self.crowd.updated(batch.votes, mass, BATCH_RATE)
            gp.step_covariance(projection, terms.curvature, BATCH_RATE if step else 1.0)
            gp.step_mean(projection, terms.slope, BATCH_RATE)
            self.run.on_step(0.7 * step / n_steps)

    @cached_property
    @torch.no_grad()
    def projection(self) -> torch.Tensor:
        """(item, inducing), for use once the kernel is shaped."""
        return torch.cat([self.gp.project(part) for part in self.features.split(4096)])

    @torch.no_grad()
    def settle(self) -> Floats:
        """Whole passes under the fixed kernel, until the bound is level."""
        gp, whole = self.gp, self._batch(np.arange(self.votes.n_items))
        projection = self.projection
        variance = gp.variance(projection)
        for index in range(self.settings.max_passes):
            terms, truth = self._evaluate(whole, gp.mean(projection), variance)
            if index > 2 and abs(self.curve[-1] - self.curve[-2]) < self.settings.tolerance:
                break
            if index % COVARIANCE_EVERY == 0:
                gp.step_covariance(projection, terms.curvature, PASS_RATE if index else 1.0)
                variance = gp.variance(projection)
            gp.step_mean(projection, terms.slope, PASS_RATE)
            self.crowd = self.crowd.updated(whole.votes, truth * whole.weight[:, None])
            self.run.on_step(0.7 + 0.3 * index / self.settings.max_passes)
        return truth

    def _batch(self, items: Indices) -> _Batch:
        votes, weight = self.votes.on(items), self.weight[items] * len(self.order) / len(items)
        if not self.settings.paper:
            weight *= credence(votes, self.crowd.accuracy(), self.region_size[items])
        return _Batch(votes, weight, self.discount[items])

    def _evaluate(
        self, batch: _Batch, mean: torch.Tensor, variance: torch.Tensor
    ) -> tuple[ItemTerms, Floats]:
        """Updates q(z) exactly, and records the bound there."""
        log_votes = batch.votes.evidence(self.crowd.expected_log())
        evidence = self.run.tensor(log_votes * batch.discount[:, None])
        truth = true_label_posterior(mean, evidence)
        terms = item_terms(mean, variance, truth, evidence, self.run.tensor(batch.weight))
        bound = terms.bound(self.gp.kl_divergence(), self.crowd.kl_divergence())
        self.curve.append(bound / self.votes.n_items)
        return terms, to_array(truth)


def _refuse_one_class_each(data: TrainingSet) -> None:
    used = data.votes.said() > 0
    informative = (used.sum(axis=1) > 1) | data.expert
    if (used.any(axis=0) & ~used[informative].any(axis=0)).any():
        raise StudyError(
            "A class was drawn only by people who each drew that one class, and the paper's model "
            "cannot tell them from people who call everything by one name. Use the fine recipe, "
            "or have each person draw every class."
        )
