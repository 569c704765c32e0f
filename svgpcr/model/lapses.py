"""Finding where people labelled a whole patch of tissue without following it.

A confusion matrix spreads a person's errors evenly over her votes, but they come in patches. Where
her labels follow the tissue's borders she was looking, and her votes there are nearly all right.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special
from scipy.spatial import KDTree

from svgpcr.model.interface import APART, floored_shares
from svgpcr.model.votes import Floats, Indices, Votes

PATCH_CELLS = 2.5
"""The deviation of the Gaussian window in which a person's votes are judged together."""
SLIP = 0.1
"""The share of wrong votes while looking, and of other labels within a lapse."""
SPECIALIST = 0.8
"""Agreement above this tells drawing only one class from calling everything by one name."""
LEAST_WEIGHT = 0.02
ROUNDS = 2
"""How often the lapses are sought again, with a classifier that has learnt from fewer of them."""

Classify = Callable[[Indices, Floats], Floats]
"""From each item's label and weight, to (item, class) probabilities by the tissue alone."""


class Lapses:
    def __init__(self, votes: Votes, places: Floats, log_reliability: Floats) -> None:
        self._votes, self._log_reliability = votes, log_reliability
        self._window = _window(np.column_stack([places[votes.item], APART * votes.annotator]))
        to_each_class = self._log_likelihood(np.eye(votes.n_classes)[votes.label])
        self._one_label = to_each_class[np.arange(len(votes.item)), votes.label]

    def without(self, belief: Floats, classify: Classify) -> tuple[Indices, Floats, Floats]:
        """From a first q(z): each item's label, what that label is worth, and a better q(z)."""
        evidence = self._votes.evidence(self._log_reliability)
        labels, weight = attentive_labels(self._votes, self.attention(belief), belief)
        for _ in range(ROUNDS):
            logits = np.log(classify(labels, weight) + 1e-6) + evidence
            # At even odds, or a class that lapses have hidden would stay hidden by being rare.
            even = logits - np.log(floored_shares(belief))
            belief = special.softmax(logits, axis=1)
            looking = self.attention(special.softmax(even, axis=1))
            labels, weight = attentive_labels(self._votes, looking, belief)
        return labels, weight, belief

    def attention(self, belief: Floats) -> Floats:
        """(vote,): the chance that each vote was made while looking, given q(z) as `belief`."""
        votes = self._votes
        n_classes, vote = votes.n_classes, np.arange(len(votes.item))
        own = self._log_reliability[votes.annotator, votes.label]
        # What the classifier and everyone else make of the cell, without this vote.
        agreed = special.softmax(np.log(belief[votes.item] + 1e-30) - own, 1)[vote, votes.label]
        chance = np.maximum(agreed, 1 / n_classes)
        prior = np.log(self._lapse_odds(belief)[votes.annotator, votes.label] / chance)
        looking = special.expit(self._log_likelihood(agreed) - self._one_label - prior)
        return np.where(self._specialists(agreed)[votes.annotator], 1, looking)

    def _log_likelihood(self, matches: Floats) -> Floats:
        """Of the votes in each vote's window, if each is as intended with the chance `matches`."""
        slipped = SLIP / (self._votes.n_classes - 1) * (1 - matches)
        return np.asarray(self._window @ np.log((1 - SLIP) * matches + slipped))

    def _specialists(self, agreed: Floats) -> NDArray[np.bool_]:
        """(annotator,): who draws one class only, and rightly. Her labels never show a border."""
        said = self._votes.said()
        right = np.bincount(self._votes.annotator, agreed, len(said))
        return np.asarray(((said > 0).sum(axis=1) == 1) & (right > SPECIALIST * said.sum(axis=1)))

    def _lapse_odds(self, belief: Floats) -> Floats:
        """(annotator, said): the odds of a lapse into each class, against looking."""
        others = (1 - np.eye(self._votes.n_classes)) * belief.sum(axis=0) + 1e-9
        false_calls = (np.exp(self._log_reliability) * others).sum(axis=2) / others.sum(axis=1)
        total = false_calls.sum(axis=1, keepdims=True)
        rate = np.clip(total - SLIP, 0.02, 0.9)
        return np.asarray(rate / (1 - rate) * false_calls / total)


def attentive_labels(votes: Votes, looking: Floats, belief: Floats) -> tuple[Indices, Floats]:
    """Each item's label by the votes made while `looking`, and how much it is worth."""
    tally = np.zeros_like(belief)
    # Squared, as a wrong label costs more than a right one gains.
    np.add.at(tally, (votes.item, votes.label), looking**2)
    labels = (tally + 0.5 * belief * (votes.voters() > 1)[:, None]).argmax(axis=1)
    weight = np.clip(tally[np.arange(len(labels)), labels], LEAST_WEIGHT, 1)
    # A rare class, of which the classifier is still unsure, must not be weighed away.
    kept = np.bincount(labels, weight, belief.shape[1]) / weight.sum()
    return labels, weight * np.clip(belief.mean(axis=0)[labels] / kept[labels], 1 / 3, 3)


def _window(points: Floats) -> sparse.csr_array:
    """(vote, vote): Gaussian weights, with 1 for a vote itself."""
    tree = KDTree(points)
    pairs = tree.sparse_distance_matrix(tree, 3 * PATCH_CELLS, output_type="ndarray")
    weight = np.exp(-0.5 * (pairs["v"] / PATCH_CELLS) ** 2)
    return sparse.csr_array((weight, (pairs["i"], pairs["j"])))
