"""What the classifier would make of each item, had it never seen the item's region.

A classifier partly learns a patch of wrong labels by heart, and then vouches for them.
"""

import torch
from torch.nn.functional import one_hot

from svgpcr.model.interface import TrainingSet, to_array
from svgpcr.model.votes import Floats, Indices

FOLDS = 5
STEPS = 30


def held_out_probabilities(
    projection: torch.Tensor, data: TrainingSet, labels: Indices, weight: Floats
) -> Floats:
    """(item, class), learnt from `labels` on a Gaussian process's `projection` (item, inducing)."""
    said = one_hot(torch.tensor(labels), data.votes.n_classes).T.to(projection)
    inside = one_hot(torch.tensor(data.region % FOLDS), FOLDS).T.to(projection)
    everything = torch.tensor(weight).to(projection)
    outside = everything * (1 - inside)
    fits = _likeliest_classifiers(projection, said, torch.vstack([everything, outside]))
    # A class that was drawn in only one place cannot be judged from elsewhere.
    elsewhere = (outside @ said.T / (said @ everything + 1e-9)) @ said
    change = ((inside * elsewhere)[:, None] * (fits[1:] - fits[0])).sum(dim=0)
    return to_array((fits[0] + change).clamp(min=0).T)


def _likeliest_classifiers(
    projection: torch.Tensor, said: torch.Tensor, weights: torch.Tensor
) -> torch.Tensor:
    """(fit, class, item): probabilities at the posterior's mode, for each row of `weights`.

    The softmax's curvature is at most 1/2 (Böhning, 1992). Steps scaled by that bound serve every
    fit and, unlike Newton's, cannot diverge; Nesterov's momentum makes up for their caution.
    """
    prior = torch.eye(projection.shape[1], dtype=torch.float64, device=projection.device)
    curvature = prior + (projection.T * weights.amax(dim=0) / 2) @ projection
    step_size = torch.linalg.inv(curvature).to(projection)
    mode = ahead = projection.new_zeros(len(weights), len(said), len(prior))
    for step in range(STEPS):
        slope = weights[:, None] * (said - (ahead @ projection.T).softmax(dim=1))
        before, mode = mode, ahead + (slope @ projection - ahead) @ step_size
        ahead = mode + step / (step + 3) * (mode - before)
    return (mode @ projection.T).softmax(dim=1)
