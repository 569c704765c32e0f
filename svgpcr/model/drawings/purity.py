"""Estimating everyone's purity by expectation-maximisation, under a fixed classifier."""

from dataclasses import replace

import numpy as np
from scipy import special

from svgpcr.model.drawings.weights import coarseness
from svgpcr.model.interface import TrainingSet
from svgpcr.model.posterior import PRIOR_CELLS, Purity
from svgpcr.model.reliability import trusted_annotators
from svgpcr.model.votes import Floats, Votes

STEPS = 6
PRIOR_REGIONS = 5
"""Where regions hold few items, as when each stands alone, the prior weighs this many regions."""
CORRELATIONS = np.linspace(0, 1, 5)


def first_purity(data: TrainingSet, error: Floats) -> Purity:
    """Mistakes at the rate `error` (annotator, said), at random. A shared style counts once."""
    mix = data.votes.shares().mean(axis=0)
    wrong = np.minimum(error, 1 - 1 / len(mix))[..., None]
    table = np.where(np.eye(len(mix)), 1 - wrong, wrong / (len(mix) - 1))
    return Purity(table, np.maximum(mix, 1e-4), _errs_by_style(data))


def fitted_purity(data: TrainingSet, purity: Purity, likelihood: Floats) -> tuple[Purity, Floats]:
    """A better purity than the one given, and q(z)."""
    votes, trusted = data.votes, trusted_annotators(data)
    prior_cells = min(PRIOR_CELLS, PRIOR_REGIONS * votes.n_items / len(np.unique(data.region)))
    for _ in range(STEPS):
        truth = purity.posterior(likelihood, votes)
        counts, mix = votes.confusion_counts(truth), truth.mean(axis=0)
        purity = Purity.counted(counts, trusted, mix, purity.correlation, prior_cells)
    by_style = _errs_by_style(data)
    candidates = (replace(purity, correlation=each * by_style) for each in CORRELATIONS)
    return max(candidates, key=lambda each: _log_likelihood(each, votes, likelihood)), truth


def _errs_by_style(data: TrainingSet) -> Floats:
    """(annotator,): 1 if she may err together with others, and else 0.

    Coarse outlines, beds and drawings that lack a class all take in the same wrong tissue. Those
    who fill in detail with every class slip each alone. Two of them who agree must outweigh a
    third, even if her labels are the easier to learn.
    """
    is_used = data.votes.said() > 0
    uses_all = (is_used == is_used.any(axis=0)).all(axis=1)
    return np.where((coarseness(data) == 1) & uses_all, 0.0, 1.0)


def _log_likelihood(purity: Purity, votes: Votes, likelihood: Floats) -> float:
    """Σ log p(tissue | votes), up to a constant: how well the votes alone foretell the tissue."""
    by_votes = special.softmax(purity.log_odds(votes), axis=1)
    return float(np.log((by_votes * likelihood).sum(axis=1) / (likelihood @ purity.mix)).sum())
