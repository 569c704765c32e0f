"""The true class of drawn tissue, given the classifier and everyone's votes.

    q(z = k) ∝ L(k) · p(k) · Π over the cell's votes of (π[a, c, k] / p(k)) ^ power

L is the classifier at even odds, and p the classes' mix. The purity π[a, c, k] is the share of what
person a draws as c that is truly k. Unlike a confusion matrix, it does not depend on how much of
each class she chooses to draw. Training, the report, the consensus and the review queue all use it.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from svgpcr.model.votes import Floats, Votes

PRIOR_SLIP = 0.02
"""The share of a person's drawing that is taken to be wrong before any of it is seen."""
PRIOR_CELLS = 100
"""How much that guess weighs: about as much as five small dabs."""
LEAST_ERROR = 0.03
"""Nobody is trusted as if she erred less than this."""
IMPOSSIBLE = 1e-30
"""An expert's chance of a wrong label. It is not 0, so that two experts may disagree."""


@dataclass(frozen=True)
class Purity:
    table: Floats
    """π, as (annotator, said, true). Each row sums to 1."""
    mix: Floats
    """p, as (true,)."""
    correlation: Floats
    """ρ, as (annotator,): m such people who give a cell one label count as 1 + (m − 1)(1 − ρ)."""

    @classmethod
    def counted(
        cls,
        cells: Floats,
        trusted: NDArray[np.bool_],
        mix: Floats,
        correlation: Floats,
        prior_cells: float = PRIOR_CELLS,
    ) -> "Purity":
        """The Dirichlet posterior's mean, from `cells` (annotator, said, true)."""
        right = np.eye(len(mix))
        counts = cells + prior_cells * ((1 - PRIOR_SLIP) * right + PRIOR_SLIP / len(mix))
        counts[trusted] = right
        return cls(counts / counts.sum(axis=2, keepdims=True), np.maximum(mix, 1e-4), correlation)

    @property
    def error(self) -> Floats:
        """(annotator, said): the share of each label that is wrong."""
        return np.asarray(1 - np.einsum("akk->ak", self.table))

    def with_error(self, error: Floats) -> "Purity":
        """The same mistakes, at the rates `error` (annotator, said)."""
        right = np.eye(len(self.mix))
        mistakes = self.table * (1 - right) / self.error.clip(1e-9)[..., None]
        return replace(self, table=right + error[..., None] * (mistakes - right))

    def posterior(self, likelihood: Floats, votes: Votes) -> Floats:
        """q(z) as (item, class), from the classifier's `likelihood` (item, class) at even odds."""
        return np.asarray(special.softmax(np.log(likelihood + 1e-6) + self.log_odds(votes), axis=1))

    def log_odds(self, votes: Votes) -> Floats:
        """(item, class): log q(z) by the votes alone, up to a constant for each item."""
        trust = votes.of_each(1 / (self.error**2 + LEAST_ERROR**2))
        # The part that equal votes have in common counts once, as the more trusted of them give it.
        share = trust / votes.tally(trust)[votes.item, votes.label]
        powers = sparse.coo_array(
            (1 - self.correlation[votes.annotator] * (1 - share), (votes.item, votes.group)),
            shape=(votes.n_items, votes.n_annotators * votes.n_classes),
        )
        ratios = np.log(self.table / self.mix + IMPOSSIBLE).reshape(-1, votes.n_classes)
        return np.asarray(np.log(self.mix) + powers @ ratios).reshape(-1, votes.n_classes)
