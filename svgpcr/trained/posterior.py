"""Weighing drawings against a saved model, which may be older than some of them."""

from collections.abc import Sequence

import numpy as np

from svgpcr.model.votes import Floats, Votes
from svgpcr.trained.model import TissueModel

UNMEASURED_SLIP = 0.2
"""The share of labels taken to be random, for someone whom the model could not measure."""
EXPERT_SLIP = 1e-12


def log_likelihoods(model: TissueModel, people: Sequence[str], experts: Sequence[str]) -> Floats:
    """(person, said, true): what a vote says of the true class, up to a constant for each row."""
    crowd, size = model.crowd, len(model.classes)

    def slipping(slip: float) -> Floats:
        return (1 - slip) * np.eye(size) + slip / size

    def likelihood(name: str) -> Floats:
        if name in experts or (crowd and name in crowd.experts):
            return slipping(EXPERT_SLIP)
        if crowd is None or name not in crowd.annotators or len(crowd.annotators) == 1:
            return slipping(UNMEASURED_SLIP)
        cells = np.array(crowd.cells[crowd.annotators.index(name)])
        if cells.any(axis=1).all():
            return model.reliability_of(name)
        # For someone who leaves a class undrawn, choosing to draw is itself the evidence.
        mix = np.array(crowd.mix).clip(1e-6)
        return np.asarray((cells + slipping(UNMEASURED_SLIP) * mix) / mix)

    return np.asarray(np.log(np.clip([likelihood(name) for name in people], EXPERT_SLIP, None)))


def inferred_truth(probabilities: Floats, votes: Votes, log_likelihood: Floats) -> Floats:
    """(cell, class): p(z | x) · Π R[said, z] over the cell's votes, normalised."""
    scores = np.log(probabilities.clip(1e-4)) + votes.evidence(log_likelihood)
    belief = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(belief / belief.sum(axis=1, keepdims=True))
