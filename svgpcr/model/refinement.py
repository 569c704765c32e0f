"""What one person's corrections add to a classifier: a small Gaussian process on its log odds.

It is fitted to the corrected cells alone, with the classifier as its prior mean. So it needs none
of the training sample, takes milliseconds, and fades out on tissue unlike any that was corrected.
"""

from collections.abc import Mapping, Sequence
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
VARIANCE = 9.0
CARRIED = 0.3
"""How far corrections carry over to other slides. What is wrong on one is mostly particular to
its patient or stain, and in full they would spoil the maps of others."""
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
    slide: Tensor
    """(centre,): the number of the slide that it lies on."""
    carried: Tensor
    """(class,): the share of a weight that counts on any other slide."""

    def tensors(self, base: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Those of the refined classifier, given those of its `base`."""
        own = {OWN + name: tensor.contiguous() for name, tensor in vars(self).items()}
        return own | {BASE + name: tensor for name, tensor in base.items()}


@dataclass(frozen=True)
class RefinedClassifier:
    base: Classifier
    refinement: Refinement
    slide: int | None = None
    """The number of the slide that is classified, if it has corrections."""

    def probabilities(self, features: Tensor) -> Tensor:
        scale, centres, weights, slide, carried = vars(self.refinement).values()
        is_here = torch.zeros_like(slide).bool() if self.slide is None else slide == self.slide
        weights = torch.where(is_here[:, None], weights, weights * carried)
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


@dataclass(frozen=True)
class Examples:
    features: Tensor
    slide: Tensor
    """(item,): a number for each slide."""
    prior: Tensor
    """(item, class): the classifier's log odds."""
    target: Tensor
    """(item, class): the probabilities that are wanted."""
    weight: Tensor


@torch.no_grad()
def fit_refinement(examples: Examples, n_added: int, spread: Tensor) -> Refinement:
    """The posterior's mode. The last `n_added` classes are new to the classifier, and `spread` is
    the distance of its training data from their mean."""
    features, slide, prior, target, weight = vars(examples).values()
    points = features * (scale := 1 / (LENGTHSCALE * spread))
    chosen = torch.linspace(0, len(points) - 1, min(len(points), MOST_CENTRES)).long()
    correlation = _correlation(points.double(), points[chosen].double())
    identity = torch.eye(len(chosen), dtype=torch.float64)
    # Nothing but her strokes tells of a class that she added, so it carries over in full.
    sizes = {CARRIED: prior.shape[1] - n_added} | ({1.0: n_added} if n_added else {})
    groups = []
    for carried in sizes:
        kernel = correlation * torch.where(slide[:, None] == slide[chosen], 1, carried)
        factor = torch.linalg.cholesky(kernel[chosen] + 1e-3 * identity)
        whitener = VARIANCE**0.5 * torch.linalg.solve_triangular(factor, identity, upper=False).T
        projection = kernel @ whitener
        # The softmax's curvature is at most 1/2, so steps that are scaled by this cannot diverge.
        step_size = torch.linalg.inv(identity + (projection.T * weight / 2) @ projection)
        groups.append([each.float() for each in (projection, projection.T, step_size, whitener)])
    projections, transposed, step_sizes, whiteners = zip(*groups, strict=True)

    def times(matrices: Sequence[Tensor], by_class: Tensor) -> Tensor:
        columns = by_class.split(list(sizes.values()), dim=1)
        return torch.cat([left @ right for left, right in zip(matrices, columns, strict=True)], 1)

    mode = ahead = torch.zeros(len(chosen), prior.shape[1])
    for step in range(STEPS):
        slope = weight[:, None] * (target - (prior + times(projections, ahead)).softmax(dim=1))
        before, mode = mode, ahead + times(step_sizes, times(transposed, slope) - ahead)
        ahead = mode + step / (step + 3) * (mode - before)
    carried_over = torch.tensor([share for share, size in sizes.items() for _ in range(size)])
    return Refinement(scale, points[chosen], times(whiteners, mode), slide[chosen], carried_over)


def _correlation(points: Tensor, centres: Tensor) -> Tensor:
    exponent = torch.addmm(-0.5 * centres.square().sum(dim=1), points, centres.T)
    exponent -= 0.5 * points.square().sum(dim=1, keepdim=True)
    return exponent.clamp_(-30, 0).exp_()  # Denormal numbers are very slow to multiply.
