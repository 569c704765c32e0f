"""Learning from where an outline ends.

If one class is outlined up to its edges and the others are only dabbed, every hard example belongs
to the first, and it spreads over the map. The undrawn rim of such outlines supplies the hard
examples of the other classes. The rim of a dab is mostly the dab's own class, and teaches nothing.
"""

import numpy as np
from numpy.typing import NDArray

from svgpcr.model.drawings.weights import Targets, vote_weights
from svgpcr.model.interface import Rims
from svgpcr.model.votes import Floats, Votes

LEAST_STEP = 0.25
"""Across an outline, the classifier falls by this share of the way from its class to the others."""
STEP_NOISE = 3
"""Over a rim of n cells, the step must be larger by this over √n."""


def outlined(
    votes: Votes, targets: Targets, likelihood: Floats, rims: Rims, rim_likelihood: Floats
) -> NDArray[np.bool_]:
    """(annotator, said): whose drawings of which class end where the class does."""
    inside, beside = _mean_of_said(votes, likelihood), _mean_of_said(rims.votes, rim_likelihood)
    others = targets.weight[:, None] * (targets.label[:, None] != np.arange(votes.n_classes))
    elsewhere = (others * likelihood).sum(axis=0) / others.sum(axis=0).clip(1e-9)
    least = LEAST_STEP + STEP_NOISE / np.sqrt(rims.votes.said() + 1e-9)
    return np.asarray((inside > elsewhere) & (inside - beside > least * (inside - elsewhere)))


def rim_targets(
    rims: Rims, is_outlined: NDArray[np.bool_], error: Floats, likelihood: Floats
) -> Targets:
    """A rim teaches its likeliest class, where it looks like none that is outlined beside it.

    Even an outline may be cut short, as at the edge of a person's region.
    """
    votes = rims.votes
    against = votes.tally(vote_weights(votes, error) * votes.of_each(is_outlined))
    label = np.where(against > 0, -1, likelihood).argmax(axis=1)
    teaches = (likelihood * (against > 0)).sum(axis=1) < 0.5
    return Targets(label, against.sum(axis=1).clip(max=1) * teaches)


def _mean_of_said(votes: Votes, likelihood: Floats) -> Floats:
    """(annotator, said): the mean likelihood of that class, over those votes."""
    return np.asarray(votes.said(likelihood[votes.item, votes.label]) / votes.said().clip(1))
