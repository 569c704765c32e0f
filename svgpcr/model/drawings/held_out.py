"""What the classifier would make of each item, had it never seen the item's region.

A classifier partly learns a patch of wrong labels by heart, and then vouches for them.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import one_hot

from svgpcr.model.drawings.weights import Targets
from svgpcr.model.interface import Run, least_share, to_array
from svgpcr.model.svgp.gp import FIXED_KERNEL, initial_gp
from svgpcr.model.votes import Floats, Indices

FOLDS = 4
STEPS = 25


class HeldOut:
    """The Gaussian process at its posterior's mode, under the fixed kernel, fitted fold by fold."""

    @torch.no_grad()
    def __init__(
        self, features: NDArray[np.float32], region: Indices, n_classes: int, run: Run
    ) -> None:
        points = run.tensor(features)
        gp = initial_gp(points, run.order(len(points)), n_classes, run.n_inducing, FIXED_KERNEL)
        self._projection = torch.cat([gp.project(part) for part in points.split(4096)])
        self._inside = one_hot(torch.tensor(region % FOLDS), FOLDS).T.to(points)
        self._n_classes = n_classes

    def likelihood(self, targets: Targets) -> Floats:
        """(item, class), at even odds."""
        projection, inside = self._projection, self._inside
        said = one_hot(torch.tensor(targets.label), self._n_classes).T.to(projection)
        everything = torch.tensor(targets.weight).to(projection)
        outside, teaches = everything * (1 - inside), everything > 0
        weights = torch.vstack([everything, outside])[:, teaches]
        modes = _likeliest_classifiers(projection[teaches], said[:, teaches], weights)
        fits = (modes @ projection.T).softmax(dim=1)
        # A class that was drawn mostly in one place cannot be judged from elsewhere.
        elsewhere = (2 * outside @ said.T / (said @ everything + 1e-9)).clamp(max=1) @ said
        change = ((inside * elsewhere)[:, None] * (fits[1:] - fits[0])).sum(dim=0)
        shares = (said @ everything / everything.sum()).clamp(min=least_share(len(said)))
        odds = (fits[0] + change).clamp(min=1e-6).T / shares
        return to_array(odds / odds.sum(dim=1, keepdim=True))


def _likeliest_classifiers(
    projection: torch.Tensor, said: torch.Tensor, weights: torch.Tensor
) -> torch.Tensor:
    """(fit, class, inducing): the posterior's mode, for each row of `weights`.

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
    return mode
