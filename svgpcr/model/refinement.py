"""What one person's corrections add to a classifier: a small Gaussian process on its log odds.

It is fitted to the corrected cells alone, with the classifier as its prior mean. So it needs none
of the training sample, takes milliseconds, and fades out on tissue unlike any that was corrected.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from svgpcr.model.interface import Classifier

OWN, BASE = "refinement.", "base."
"""Start the names of a refined classifier's tensors."""
LEAST_CHANCE = 0.01
"""No class is ruled out further than this, or a stroke could not bring it back."""
LENGTHSCALE = 0.6
"""In spreads of the training data."""
VARIANCE = 16.0
MOST_CENTRES = 384
STEPS = 80


@dataclass(frozen=True)
class Refinement:
    """Adds exp(−|x · scale − centre|² / 2) · weights to the log odds of the classes."""

    scale: Tensor
    """One number."""
    centres: Tensor
    """(centre, feature)."""
    weights: Tensor
    """(centre, class). The classes that the corrections added come last."""

    def tensors(self, base: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Those of the refined classifier, given those of its `base`."""
        own = {OWN + name: tensor.contiguous() for name, tensor in vars(self).items()}
        return own | {BASE + name: tensor for name, tensor in base.items()}


@dataclass(frozen=True)
class RefinedClassifier:
    base: Classifier
    refinement: Refinement

    def probabilities(self, features: Tensor) -> Tensor:
        scale, centres, weights = vars(self.refinement).values()
        prior = log_odds(self.base.probabilities(features), weights.shape[1])
        return torch.addmm(prior, _correlation(features * scale, centres), weights).softmax(dim=1)

    def tensors(self) -> dict[str, Tensor]:
        return {
            name: each.cpu() for name, each in self.refinement.tensors(self.base.tensors()).items()
        }


def part(tensors: Mapping[str, Tensor], start: str) -> dict[str, Tensor]:
    """The tensors under `OWN` or `BASE`."""
    return {name[len(start) :]: each for name, each in tensors.items() if name.startswith(start)}


def log_odds(probabilities: Tensor, n_classes: int) -> Tensor:
    """(item, class), where a class beyond those of `probabilities` is as unlikely as any can be."""
    return (pad(probabilities, (0, n_classes - probabilities.shape[1])) + LEAST_CHANCE).log()


@torch.no_grad()
def fit_refinement(
    features: Tensor, prior: Tensor, target: Tensor, weight: Tensor, spread: Tensor
) -> Refinement:
    """The posterior's mode, given `prior` log odds and `target` probabilities, each (item, class).

    `weight` is (item,). `spread` is the training data's deviation from its mean, as a distance.
    """
    points = features * (scale := 1 / (LENGTHSCALE * spread))
    centres = points[torch.linspace(0, len(points) - 1, min(len(points), MOST_CENTRES)).long()]
    identity = torch.eye(len(centres), dtype=torch.float64)
    factor = torch.linalg.cholesky(_correlation(*[centres.double()] * 2) + 1e-3 * identity)
    whitener = (
        VARIANCE**0.5 * torch.linalg.solve_triangular(factor, identity, upper=False).T.float()
    )
    projection = _correlation(points, centres) @ whitener
    # The softmax's curvature is at most 1/2, so steps that are scaled by this cannot diverge.
    step_size = torch.linalg.inv(identity + (projection.T * weight / 2) @ projection).float()
    mode = ahead = torch.zeros(len(centres), prior.shape[1])
    for step in range(STEPS):
        slope = weight[:, None] * (target - torch.addmm(prior, projection, ahead).softmax(dim=1))
        before, mode = mode, ahead + step_size @ (projection.T @ slope - ahead)
        ahead = mode + step / (step + 3) * (mode - before)
    return Refinement(scale, centres, whitener @ mode)


def _correlation(points: Tensor, centres: Tensor) -> Tensor:
    exponent = torch.addmm(-0.5 * centres.square().sum(dim=1), points, centres.T)
    exponent -= 0.5 * points.square().sum(dim=1, keepdim=True)
    return exponent.clamp_(-30, 0).exp_()  # Denormal numbers are very slow to multiply.
