"""How much each item and vote counts, given that real errors are not independent."""

import numpy as np

from svgpcr.model.interface import TrainingSet
from svgpcr.model.votes import Floats, Indices, Votes

EXPERT_ODDS = 3
"""The items that experts drew weigh this many times as much as all the others together..."""
MOST_EXPERT_WEIGHT = 30
"""...as long as one of them weighs no more than this many others."""
CREDENCE_POWER = 6
LEAST_CREDENCE = 0.03


def expert_weights(data: TrainingSet) -> Floats:
    """(item,), with mean 1."""
    by_expert = _by_experts(data).voters() > 0
    odds = EXPERT_ODDS * np.sum(~by_expert) / np.maximum(np.sum(by_expert), 1)
    weight = np.where(by_expert, np.clip(odds, 1, MOST_EXPERT_WEIGHT), 1)
    # Classes that the experts drew little of are raised again, or they would shrink on the map.
    shares = data.votes.shares()
    lost = shares.mean(axis=0) / np.average(shares, axis=0, weights=weight)
    weight = weight * (shares @ np.maximum(lost, 1))
    return np.asarray(weight / weight.mean())


def vote_discounts(data: TrainingSet) -> Floats:
    """(item,): n votes whose errors have correlation ρ count as n / (1 + (n − 1) ρ).

    Only an expert can show that people err together. Without one, ρ is 0, as in the paper.
    """
    gold = _by_experts(data)
    crowd = data.votes.where(~data.expert[data.votes.annotator])
    if not len(gold.item):
        return np.ones(crowd.n_items)
    is_checked = gold.voters() > 0
    correlation = _error_correlation(crowd.where(is_checked[crowd.item]), gold.shares())
    others = np.maximum(crowd.voters() - 1, 0)
    return np.where(is_checked, 1, 1 / (1 + others * correlation))


def credence(votes: Votes, accuracy: Floats, region_size: Indices) -> Floats:
    """(item,), up to 1: low where only error-prone people voted, and the item has neighbours.

    A mistake is a whole patch of like items, which the classifier could learn as a kind of its
    own. Confusion matrices cannot prevent that, since they take every vote as fresh evidence.
    """
    support = np.bincount(votes.item, accuracy[votes.annotator] ** CREDENCE_POWER, votes.n_items)
    return np.asarray(np.clip(support, np.maximum(LEAST_CREDENCE, 1 / region_size), 1))


def _by_experts(data: TrainingSet) -> Votes:
    return data.votes.where(data.expert[data.votes.annotator])


def _error_correlation(votes: Votes, truth: Floats) -> float:
    """Between two people on one item, beyond their own habits. It is 1 until votes say less."""
    true = truth.argmax(axis=1)[votes.item]
    counts = votes.confusion_counts(truth)
    recall = np.einsum("akk->ak", counts) / (counts.sum(axis=1) + 1e-9)
    surprise = (votes.label == true) - recall[votes.annotator, true]
    together = np.sum(np.bincount(votes.item, surprise) ** 2) - np.sum(surprise**2)
    at_most = np.sum((votes.voters()[votes.item] - 1) * surprise**2)
    return float(np.clip((together + 1) / (at_most + 1), 0, 1))
