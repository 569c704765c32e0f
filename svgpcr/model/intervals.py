"""95% intervals for confusion matrices, which allow for neighbouring votes erring together.

The Dirichlet posterior takes every cell as fresh evidence, and is far too narrow. These are
Jeffreys intervals on the number of independent votes that would vary as much as the regions do.
"""

import numpy as np
from scipy.special import betaincinv

from svgpcr.model.interface import Fit, TrainingSet
from svgpcr.model.reliability import trusted_annotators
from svgpcr.model.votes import Floats

VOTES_A_REGION = 5
"""What a region is taken to be worth where a mistake is too rare, or regions too few, to tell."""
CAUTION = 0.2
"""How much that guess weighs, in units of r(1 − r) a region."""
MARGIN = 0.003
"""The true classes are themselves inferred, so no number of votes pins a rate closer than this."""


def reliability_intervals(data: TrainingSet, fit: Fit) -> tuple[Floats, Floats]:
    """The low and high ends, each (annotator, said, true). What is unknown spans 0 to 1."""
    rate = fit.reliability
    count = np.stack([_effective_votes(data, fit, annotator) for annotator in range(len(rate))])
    count[trusted_annotators(data)] = 0
    said, other = count * rate + 0.5, count * (1 - rate) + 0.5
    low = np.where(said < 1, 0, betaincinv(said, other, 0.025) - MARGIN).clip(0, rate)
    high = np.where(other < 1, 1, betaincinv(said, other, 0.975) + MARGIN).clip(rate, 1)
    low[data.expert] = high[data.expert] = rate[data.expert]
    return low, high


def _effective_votes(data: TrainingSet, fit: Fit, annotator: int) -> Floats:
    """(said, true): r(1 − r) over the variance of r that the differences between regions imply."""
    votes, rate = data.votes.where(data.votes.annotator == annotator), fit.reliability[annotator]
    truth = fit.true_label_proba[votes.item]
    regions, region = np.unique(data.region[votes.item], return_inverse=True)
    counts = np.zeros((len(regions), *rate.shape))
    np.add.at(counts, (region, votes.label), truth * data.weight[votes.item, None])
    counts /= counts.sum(axis=(0, 1)) + 1e-12
    share = counts.sum(axis=1, keepdims=True)
    n_regions = np.maximum(1 / (np.sum(share**2, axis=0) + 1e-12), 1)
    variance = np.sum((counts - rate * share) ** 2, axis=0)
    variance *= n_regions / np.maximum(n_regions - 1, 0.1)
    guess = CAUTION / n_regions
    count = (rate * (1 - rate) + guess) / (variance + guess / (VOTES_A_REGION * n_regions))
    return np.asarray(np.minimum(count, truth.sum(axis=0)))
