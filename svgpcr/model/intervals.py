"""95% intervals for people's confusions, which allow for mistakes in patches and by slide.

The Dirichlet posterior takes every cell as fresh evidence, and is far too narrow. These are
Jeffreys intervals on the number of independent votes that would vary as regions, or slides, do.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from svgpcr.model.interface import TrainingSet
from svgpcr.model.reliability import trusted_annotators
from svgpcr.model.votes import Floats, Indices

VOTES_A_CLUSTER = 5
"""What a cluster is taken to be worth where a mistake is too rare, or clusters too few, to tell."""
CAUTION = 0.2
"""How much that guess weighs, in units of r(1 − r) a cluster."""
MOST_VOTES = 120
"""The true classes are themselves inferred, so no amount of drawing is worth more than this."""
BY_TRUE, BY_SAID = 0, 1
"""The axis of (said, true) along which shares sum to 1: a confusion matrix, or a purity."""


class Interval(NamedTuple):
    """Each end is (annotator, said, true). What is unknown spans 0 to 1."""

    low: Floats
    high: Floats


def intervals(
    data: TrainingSet, truth: Floats, rate: Floats, axis: int, slide: Indices
) -> Interval:
    """Around `rate` (annotator, said, true), given q(z) and each item's `slide`."""
    count = np.stack(
        [
            _effective_votes(data, truth, annotator, axis, (data.region, slide))
            for annotator in range(len(rate))
        ]
    )
    count[trusted_annotators(data)] = 0
    said, other = count * rate + 0.5, count * (1 - rate) + 0.5
    low = np.where(said < 1.5, 0, betaincinv(said, other, 0.025)).clip(0, rate)
    high = np.where(other < 1.5, 1, betaincinv(said, other, 0.975)).clip(rate, 1)
    low[data.expert] = high[data.expert] = rate[data.expert]
    return Interval(low, high)


def _effective_votes(
    data: TrainingSet, truth: Floats, annotator: int, axis: int, clusterings: Sequence[Indices]
) -> Floats:
    """(said, true): r(1 − r) over the variance of r, by the clustering that makes that largest."""
    votes = data.votes.where(data.votes.annotator == annotator)
    cells = truth[votes.item] * data.weight[votes.item, None]
    count = np.full((votes.n_classes,) * 2, float(len(votes.item)))
    for level, clustering in enumerate(clusterings):
        clusters, cluster = np.unique(clustering[votes.item], return_inverse=True)
        # One slide shows nothing of how slides differ.
        if len(clusters) > level:
            counts = np.zeros((len(clusters), *count.shape))
            np.add.at(counts, (cluster, votes.label), cells)
            count = np.minimum(count, _by_clusters(counts, axis + 1, VOTES_A_CLUSTER * 4**level))
    return np.asarray(1 / (1 / count.clip(1e-9) + 1 / MOST_VOTES))


def _by_clusters(counts: Floats, axis: int, guessed_votes: float) -> Floats:
    """From (cluster, said, true)."""
    totals = counts.sum(axis=(0, axis), keepdims=True)
    counts = counts / (totals + 1e-12)
    rate, share = counts.sum(axis=0), counts.sum(axis=axis, keepdims=True)
    n_clusters = np.maximum(1 / (np.sum(share**2, axis=0) + 1e-12), 1)
    variance = np.sum((counts - rate * share) ** 2, axis=0)
    variance *= n_clusters / np.maximum(n_clusters - 1, 0.1)
    guess = CAUTION / n_clusters
    count = (rate * (1 - rate) + guess) / (variance + guess / (guessed_votes * n_clusters))
    return np.asarray(np.minimum(count, totals[0]))
