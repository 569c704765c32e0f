"""Finding where people labelled a whole patch of tissue without following it.

A confusion matrix spreads a person's errors evenly over her votes, but they come in patches. Where
her labels follow the tissue's borders she was looking, and her votes there are nearly all right.
"""

import numpy as np
from scipy import sparse, special
from scipy.spatial import KDTree

from svgpcr.model.interface import APART
from svgpcr.model.votes import Floats, Indices, Votes

PATCH_CELLS = 3.0
"""The deviation of the Gaussian window in which a person's votes are judged together."""
PATCH_VOTES = 6.0
"""How many independent votes such a window is worth."""
SLIP = 0.1
"""The share of wrong votes while looking, and of other labels within a lapse."""
LEAST_WEIGHT = 0.02


def attention(votes: Votes, places: Floats, belief: Floats, log_reliability: Floats) -> Floats:
    """(vote,): the chance that each vote was made while looking, given q(z) as `belief`."""
    n_classes, vote = votes.n_classes, np.arange(len(votes.item))
    window, neighbours = _window(np.column_stack([places[votes.item], APART * votes.annotator]))
    said = np.eye(n_classes)[votes.label]
    own = log_reliability[votes.annotator, votes.label]
    # What the classifier and everyone else make of the cell, without this vote.
    agreed = special.softmax(np.log(belief[votes.item] + 1e-30) - own, axis=1)[vote, votes.label]

    def likelihood(matches: Floats) -> Floats:
        return np.asarray((1 - SLIP) * matches + SLIP / (n_classes - 1) * (1 - matches))

    following = window @ np.log(likelihood(agreed))
    same = (window @ said)[vote, votes.label]
    one_label = same * np.log(1 - SLIP) + (1 - same) * np.log(SLIP / (n_classes - 1))

    others = (1 - np.eye(n_classes)) * belief.sum(axis=0) + 1e-9
    false_calls = (np.exp(log_reliability) * others).sum(axis=2) / others.sum(axis=1)
    lapse_rate = np.clip(false_calls.sum(axis=1) - SLIP, 0.02, 0.9)
    favour = false_calls / false_calls.sum(axis=1, keepdims=True)
    prior = special.logit(lapse_rate)[votes.annotator] + np.log(
        favour[votes.annotator, votes.label] / np.maximum(agreed, 1 / n_classes)
    )
    evidence = np.minimum(neighbours, PATCH_VOTES) * (one_label - following)
    return np.asarray(special.expit(-prior - evidence))


def attentive_labels(votes: Votes, looking: Floats, belief: Floats) -> tuple[Indices, Floats]:
    """Each item's label by the votes made while `looking`, and how much it is worth."""
    tally = np.zeros_like(belief)
    np.add.at(tally, (votes.item, votes.label), looking)
    labels = (tally + 0.5 * belief * (votes.voters() > 1)[:, None]).argmax(axis=1)
    weight = np.clip(tally[np.arange(len(labels)), labels], LEAST_WEIGHT, 1)
    # A rare class, of which the classifier is still unsure, must not be weighed away.
    kept = np.bincount(labels, weight, belief.shape[1]) / weight.sum()
    return labels, weight * np.clip(belief.mean(axis=0)[labels] / kept[labels], 1 / 3, 3)


def _window(points: Floats) -> tuple[sparse.csr_array, Floats]:
    """(vote, vote): Gaussian weights, scaled to sum to 1; and (vote,): their sums before."""
    tree = KDTree(points)
    pairs = tree.sparse_distance_matrix(tree, 2.5 * PATCH_CELLS, output_type="ndarray")
    weight = np.exp(-0.5 * (pairs["v"] / PATCH_CELLS) ** 2)
    total = np.bincount(pairs["i"], weight).astype(float)
    return sparse.csr_array((weight / total[pairs["i"]], (pairs["i"], pairs["j"]))), total
