"""Fits the paper's model: minibatches shape the kernel, then whole passes settle the posterior."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from svgpcr.errors import StudyError
from svgpcr.model.adam import Adam
from svgpcr.model.interface import Fit, Run, TrainingSet, to_array
from svgpcr.model.reliability import mean_reliability, trusted_annotators
from svgpcr.model.svgp.confusion import Confusion
from svgpcr.model.svgp.elbo import ItemTerms, item_terms, true_label_posterior
from svgpcr.model.svgp.gp import FIRST_KERNEL, FIXED_KERNEL, initial_gp
from svgpcr.model.votes import Floats, Indices, Votes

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
KERNEL_STEPS = 60
MAX_PASSES = 100
TOLERANCE = 2e-5
"""Passes stop when one changes the ELBO by less than this, per item."""


def fit_published(data: TrainingSet, run: Run) -> Fit:
    """The paper's model of a crowd, where that model can tell anything."""
    _refuse_one_class_each(data)
    return fit_svgp(data, run)


def fit_svgp(
    data: TrainingSet, run: Run, weight: Floats | None = None, learns_kernel: bool = True
) -> Fit:
    """Climbs the ELBO. With one trusted annotator, this is a plain sparse variational GP."""
    weight = np.ones(data.votes.n_items) if weight is None else weight
    return _Training(data, weight, run, learns_kernel).fit()


@dataclass(frozen=True)
class _Batch:
    votes: Votes
    weight: Floats
    """(item,), scaled so that the batch stands for the whole set."""


class _Training:
    def __init__(self, data: TrainingSet, weight: Floats, run: Run, learns_kernel: bool) -> None:
        self.run, self.data, self.votes, self.weight = run, data, data.votes, weight
        self.features = run.tensor(data.features)
        self.order = run.order(data.votes.n_items)
        self.learns_kernel = learns_kernel
        # Inducing points that stay where they start need to be twice as many.
        size = (
            (run.n_inducing, FIRST_KERNEL) if learns_kernel else (2 * run.n_inducing, FIXED_KERNEL)
        )
        self.gp = initial_gp(self.features, self.order, self.votes.n_classes, *size)
        self.crowd = Confusion.initial(data.votes, trusted_annotators(data))
        self.curve: list[float] = []

    def fit(self) -> Fit:
        if self.learns_kernel:
            self.shape_kernel()
        return self.settle()

    def shape_kernel(self) -> None:
        """Adam on the kernel and the inducing locations, with natural gradients on the rest."""
        gp, n_steps = self.gp, KERNEL_STEPS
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

    @torch.no_grad()
    def settle(self) -> Fit:
        """Whole passes under the fixed kernel, until the ELBO is level."""
        gp, whole = self.gp, self._batch(np.arange(self.votes.n_items))
        projection = torch.cat([gp.project(part) for part in self.features.split(4096)])
        variance = gp.variance(projection)
        for index in range(MAX_PASSES):
            terms, truth = self._evaluate(whole, gp.mean(projection), variance)
            if index > 2 and abs(self.curve[-1] - self.curve[-2]) < TOLERANCE:
                break
            if index % COVARIANCE_EVERY == 0:
                gp.step_covariance(projection, terms.curvature, PASS_RATE if index else 1.0)
                variance = gp.variance(projection)
            gp.step_mean(projection, terms.slope, PASS_RATE)
            self.crowd = self.crowd.updated(whole.votes, truth * whole.weight[:, None])
            self.run.on_step(0.7 + 0.3 * index / MAX_PASSES)
        self.run.on_step(1.0)
        reliability = mean_reliability(self.data, truth, self.crowd.prior)
        odds = np.average(truth, axis=0, weights=self.weight)
        return Fit(gp.folded(), reliability, truth, tuple(self.curve), odds)

    def _batch(self, items: Indices) -> _Batch:
        return _Batch(self.votes.on(items), self.weight[items] * len(self.order) / len(items))

    def _evaluate(
        self, batch: _Batch, mean: torch.Tensor, variance: torch.Tensor
    ) -> tuple[ItemTerms, Floats]:
        """Updates q(z) exactly, and records the ELBO there."""
        evidence = self.run.tensor(batch.votes.evidence(self.crowd.expected_log()))
        truth = true_label_posterior(mean, evidence)
        terms = item_terms(mean, variance, truth, evidence, self.run.tensor(batch.weight))
        elbo = terms.elbo(self.gp.kl_divergence(), self.crowd.kl_divergence())
        self.curve.append(elbo / self.votes.n_items)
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
