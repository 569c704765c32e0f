"""How much each person's drawings teach the classifier."""

from dataclasses import dataclass

import numpy as np

from svgpcr.model.interface import TrainingSet, least_share
from svgpcr.model.posterior import LEAST_ERROR, Purity
from svgpcr.model.reliability import trusted_annotators
from svgpcr.model.votes import Floats, Indices, Votes

CELL_VARIANCE = 7
"""The noise in what one cell teaches, beside the bias of a drawing that is all wrong."""
REGION_CELLS = 15
"""However many cells of a class one region holds, they weigh less than this many together."""
FIRST_ERROR = 0.3
"""The share of an ordinary drawing that is feared to be wrong, until it has been measured."""
COARSER = 1.35
"""People who take the same care differ by less than this factor in the border that they draw."""
UNWITNESSED_CELLS = 30
"""Beside the cells that others drew too, all the rest of a drawing weighs as this many."""


@dataclass(frozen=True)
class Targets:
    """What a classifier is fitted to."""

    label: Indices
    weight: Floats
    """(item,). It is 0 for an item that teaches nothing."""

    def spread(self, region: Indices) -> "Targets":
        """The same, with less for the many cells of a class that share a region: they are alike."""
        place = region * (self.label.max() + 1) + self.label
        totals = np.bincount(place, self.weight)[place]
        return Targets(self.label, self.weight / (1 + totals / REGION_CELLS))

    def floored(self) -> "Targets":
        """The same, with the weights of a rare class raised until it can be learnt."""
        totals = np.bincount(self.label, self.weight)
        scale = np.maximum(1, least_share(len(totals)) * totals.sum() / totals.clip(1e-9))
        return Targets(self.label, self.weight * scale[self.label])

    def __add__(self, other: "Targets") -> "Targets":
        return Targets(np.r_[self.label, other.label], np.r_[self.weight, other.weight])


def vote_weights(votes: Votes, error: Floats) -> Floats:
    """(vote,), up to 1, given the `error` (annotator, said) of each person's label.

    A person's mistakes do not average out over her cells. So n cells with an error e estimate a
    class with a mean square error of v / n + e², and together weigh its inverse: a clean drawing
    counts by its area, and one with mistakes counts for little, however large it is.
    """
    bias = error**2 + LEAST_ERROR**2
    return votes.of_each(1 / (1 + votes.said() * bias / CELL_VARIANCE))


def vote_targets(votes: Votes, error: Floats, correlation: Floats, truth: Floats | None) -> Targets:
    """Each item's likeliest class under `truth`, or by the votes, weighed by the votes for it.

    `correlation` is (annotator,). Of the part that votes have in common, only the heaviest counts.
    """
    weights = vote_weights(votes, error)
    common = weights * correlation[votes.annotator]
    heaviest = np.zeros((votes.n_items, votes.n_classes))
    np.maximum.at(heaviest, (votes.item, votes.label), common)
    support = heaviest + votes.tally(weights - common)
    label = (support if truth is None else truth).argmax(axis=1)
    return Targets(label, support[np.arange(len(label)), label].clip(max=1))


def even_errors(data: TrainingSet) -> Floats:
    """(annotator, said): everyone but the experts is trusted alike."""
    return np.outer(FIRST_ERROR * ~trusted_annotators(data), np.ones(data.votes.n_classes))


def coarseness(data: TrainingSet) -> Floats:
    """(annotator,): 1 for those who fill their regions most finely, and NaN for those who don't."""
    ratio = np.fmax.reduce(data.detail) / data.detail
    return np.where(ratio < COARSER, 1, ratio)


def errors_by_detail(data: TrainingSet, likelihood: Floats) -> Floats:
    """(annotator, said): a first guess that favours those who fill their regions in more detail.

    A classifier can learn to draw as coarsely as most people do, and would then blame the one who
    took care. Detail earns nothing for someone whom the others' `likelihood` mostly contradicts.
    """
    votes, coarse = data.votes, coarseness(data)
    n_votes = votes.said().sum(axis=1)
    is_agreed = likelihood.argmax(axis=1)[votes.item] == votes.label
    agreement = np.bincount(votes.annotator, is_agreed, len(n_votes)) / n_votes.clip(1)
    fills = ~np.isnan(coarse)
    factor = np.where(fills, (coarse / np.median(coarse[fills] if fills.any() else 1)) ** 2, 1)
    factor[agreement < agreement.max() / 2] = np.inf
    return np.asarray(even_errors(data) * factor.clip(max=1 / FIRST_ERROR)[:, None])


def measured_errors(data: TrainingSet, purity: Purity, truth: Floats) -> Floats:
    """(annotator, said): the share that is wrong, of all her cells or of those that others drew.

    A few dabs inside a large outline can show that it is impure before any classifier does.
    """
    votes = data.votes
    weights = vote_weights(votes, even_errors(data))
    by_others = np.bincount(votes.item, weights)[votes.item] - weights
    witnessed = by_others + UNWITNESSED_CELLS / votes.of_each(votes.said())
    wrong = 1 - truth[votes.item, votes.label]
    disputed = votes.said(witnessed * wrong) / votes.said(witnessed).clip(1e-9)
    return np.asarray(np.maximum(purity.error, disputed))
