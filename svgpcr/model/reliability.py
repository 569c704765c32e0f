"""Each annotator's confusion matrix: a Dirichlet for every true class, (annotator, said, true)."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import digamma

from svgpcr.model.interface import TrainingSet
from svgpcr.model.votes import Floats, Votes

EXPERT_SLIP = 1e-30
"""An expert's chance of a wrong label. It is not 0, so that two experts may disagree."""


def hopeful_prior(n_classes: int) -> Floats:
    """α, as (said, true): people are more often right than wrong, and have few confusions."""
    return np.eye(n_classes) + 0.2


@dataclass(frozen=True)
class Reliability:
    """q(R) = Dir(α̃), with α̃ = prior + counts."""

    prior: Floats
    counts: Floats
    trusted: NDArray[np.bool_]
    """(annotator,): whose matrix is fixed at the identity."""
    class_totals: Floats
    """Σn q(z_n) over all items, as (true,)."""
    avoided: Floats
    """(annotator, true), from 0 to 1: how far each person seems to leave each class undrawn."""

    def expected_log(self) -> Floats:
        """E log r[said, true] = ψ(α̃[said, true]) − ψ(Σi α̃[i, true]).

        Someone who draws only tumor is fitted perfectly by "always says tumor", which carries no
        information. So for a class that she avoids, "left undrawn" is one more outcome in that sum:
        the items that she would have drawn, had she covered it as well as her best-covered class.
        """
        seen = self.counts.sum(axis=1)
        coverage = (seen / (self.class_totals + 1e-9)).max(axis=1, keepdims=True)
        undrawn = self.avoided * (coverage * self.class_totals - seen)
        total = self.prior.sum(axis=-2) + seen + undrawn
        learnt = digamma(self.prior + self.counts) - digamma(total)[:, None]
        fixed = np.log(np.eye(self.counts.shape[1]) + EXPERT_SLIP)
        return np.where(self.trusted[:, None, None], fixed, learnt)

    def accuracy(self) -> Floats:
        """(annotator,): the share of each person's votes that are right."""
        right = np.einsum("akk->a", self.counts) + 1
        return np.where(self.trusted, 1, right / (self.counts.sum(axis=(1, 2)) + 1))

    def kl_divergence(self) -> float:
        """Σa Σk KL(Dir(α̃) || Dir(α)), over the matrices that are learnt."""
        posterior, prior = (
            torch.distributions.Dirichlet(torch.tensor(alpha).mT, validate_args=False)
            for alpha in (self.prior + self.counts, self.prior)
        )
        divergence = torch.distributions.kl_divergence(posterior, prior).numpy()
        return float(divergence[~self.trusted].sum())

    def updated(self, votes: Votes, truth: Floats, rate: float = 1.0) -> "Reliability":
        """The exact update from weighted q(z) (item, true); a running average if `rate` < 1."""
        counts = self.counts + rate * (votes.confusion_counts(truth) - self.counts)
        totals = self.class_totals + rate * (truth.sum(axis=0) - self.class_totals)
        return replace(self, counts=counts, class_totals=totals)


def initial_reliability(data: TrainingSet, weight: Floats, paper: bool) -> Reliability:
    """Starts from the vote shares, softened: an error rate that starts at 0 never leaves it."""
    votes = data.votes
    truth = (0.9 * votes.shares() + 0.1 / votes.n_classes) * weight[:, None]
    prior, avoided = hopeful_prior(votes.n_classes), _avoided_classes(votes)
    if paper:
        prior, avoided = np.ones_like(prior), np.zeros_like(avoided)
    counts = votes.confusion_counts(truth)
    return Reliability(prior, counts, trusted_annotators(data), truth.sum(axis=0), avoided)


def _avoided_classes(votes: Votes) -> Floats:
    """(annotator, class): 1 if never used, falling to 0 at a third of the class's usual share."""
    said = votes.said()
    usual = said.sum(axis=1, keepdims=True) * votes.shares().mean(axis=0)
    return np.asarray(np.clip(1 - 3 * said / (usual + 1e-9), 0, 1))


def trusted_annotators(data: TrainingSet) -> NDArray[np.bool_]:
    """The experts, and a lone annotator: nothing could tell her errors from the classifier's."""
    active = data.votes.said().any(axis=1)
    return np.asarray(data.expert | (active & (active.sum() == 1)))


def mean_reliability(data: TrainingSet, truth: Floats, prior: Floats | None = None) -> Floats:
    """Everyone's confusion matrix against `truth` (item, class), with uneven sampling undone."""
    n_classes = data.votes.n_classes
    alpha = data.votes.confusion_counts(truth * data.weight[:, None])
    alpha += hopeful_prior(n_classes) if prior is None else prior
    alpha[trusted_annotators(data)] = np.eye(n_classes)
    return np.asarray(alpha / alpha.sum(axis=1, keepdims=True))
