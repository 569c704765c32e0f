"""The paper's annotators: a Dirichlet for each person and true class, (annotator, said, true)."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import digamma

from svgpcr.model.posterior import IMPOSSIBLE
from svgpcr.model.votes import Floats, Votes


@dataclass(frozen=True)
class Confusion:
    """q(R) = Dir(α̃), with α̃ = prior + counts."""

    prior: Floats
    counts: Floats
    trusted: NDArray[np.bool_]
    """(annotator,): whose matrix is fixed at the identity."""

    @classmethod
    def initial(cls, votes: Votes, trusted: NDArray[np.bool_]) -> "Confusion":
        """Starts from the vote shares, softened: an error rate that starts at 0 never leaves it."""
        truth = 0.9 * votes.shares() + 0.1 / votes.n_classes
        return cls(np.ones((votes.n_classes,) * 2), votes.confusion_counts(truth), trusted)

    def expected_log(self) -> Floats:
        """E log r[said, true] = ψ(α̃[said, true]) − ψ(Σi α̃[i, true])."""
        alpha = self.prior + self.counts
        learnt = digamma(alpha) - digamma(alpha.sum(axis=1, keepdims=True))
        fixed = np.log(np.eye(alpha.shape[1]) + IMPOSSIBLE)
        return np.where(self.trusted[:, None, None], fixed, learnt)

    def kl_divergence(self) -> float:
        """Σa Σk KL(Dir(α̃) || Dir(α)), over the matrices that are learnt."""
        posterior, prior = (
            torch.distributions.Dirichlet(torch.tensor(alpha).mT, validate_args=False)
            for alpha in (self.prior + self.counts, self.prior)
        )
        divergence = torch.distributions.kl_divergence(posterior, prior).numpy()
        return float(divergence[~self.trusted].sum())

    def updated(self, votes: Votes, truth: Floats, rate: float = 1.0) -> "Confusion":
        """The exact update from weighted q(z) (item, true); a running average if `rate` < 1."""
        counts = self.counts + rate * (votes.confusion_counts(truth) - self.counts)
        return replace(self, counts=counts)
