"""95% intervals for confusion matrices, which allow for neighbouring votes erring together."""

import numpy as np
from scipy.special import betaincinv

from svgpcr.model.interface import Fit, TrainingSet
from svgpcr.model.votes import Floats


def reliability_intervals(data: TrainingSet, fit: Fit, seed: int = 0) -> tuple[Floats, Floats]:
    """The low and high ends, each (annotator, said, true)."""
    votes, rate = data.votes, fit.reliability
    truth = fit.true_label_proba * data.weight[:, None]
    region = np.unique(data.region, return_inverse=True)[1]
    effective = np.zeros((votes.n_annotators, 1, votes.n_classes))
    for annotator in np.unique(votes.annotator):
        items = votes.item[votes.annotator == annotator]
        mass = np.stack([np.bincount(region[items], column) for column in truth[items].T])
        effective[annotator] = mass.sum(axis=1) ** 2 / ((mass**2).sum(axis=1) + 1e-9)
    right, wrong = effective * rate + 1e-9, effective * (1 - rate) + 1e-9
    return betaincinv(right, wrong + 1, 0.025), betaincinv(right + 1, wrong, 0.975)
