"""Novelty detection: telling tissue like the training data from ink, fat and all else undrawn."""

from dataclasses import dataclass

import torch
from torch import Tensor

PROTOTYPES = 128
THRESHOLD = 1.5
"""In spreads of the training data. Nearly all of another patient's tissue of the same kinds lies
within it, and most fat beyond."""
MARGIN = 1.1
"""However varied the training cells are, the threshold is this far beyond nearly all of them."""
FEW_CELLS = 32
"""So few training cells understate the spread of their classes by half, and more by less."""
SHRINKAGE = 0.2
"""The least share of the mean variance that is added to each component's, before whitening."""
HUE_THRESHOLD = 0.18
"""In log ratios of colours. Tissue under ink keeps its texture, so only its hue gives it away."""


@dataclass(frozen=True)
class Novelty:
    prototypes: Tensor
    """(prototype, component): training cells, spread over all that was drawn."""
    threshold: Tensor
    """The distance to the nearest prototype beyond which a cell is novel: in texture, in hue."""
    scale: Tensor | None = None
    """(component,): whitens the texture, so that the leading components do not drown the rest."""

    def distance(self, features: Tensor) -> Tensor:
        """(item,): how far each is from the training data, where 1 is the threshold."""
        texture = _nearest(features, self.prototypes, self.scale) / self.threshold[0]
        hue = _nearest(features[:, :2], self.prototypes[:, :2]) / self.threshold[1]
        return texture.maximum(hue)

    def to(self, device: torch.device) -> "Novelty":
        scale = None if self.scale is None else self.scale.to(device)
        return Novelty(self.prototypes.to(device), self.threshold.to(device), scale)


def fit_novelty(features: Tensor, labels: Tensor) -> Novelty:
    """Gives each class in `labels` (item,) as many prototypes, so that a rare one is not novel."""
    classes = labels.unique()
    each = max(4, PROTOTYPES // len(classes))
    members = [features[labels == label] for label in classes]
    prototypes = torch.cat([rows[:: len(rows) // each + 1] for rows in members])
    variance = features.var(dim=0, correction=0)
    # Few cells show no variance at all in most components, so the fewer, the less is whitened.
    shrinkage = max(SHRINKAGE, len(variance) / len(features))
    scale = (variance + shrinkage * variance.mean() + 1e-6).rsqrt()
    spread = float((variance * scale**2).sum().sqrt()) * (1 + FEW_CELLS / len(features))
    furthest = float(_nearest(features, prototypes, scale).quantile(0.99))
    threshold = max(THRESHOLD * spread, MARGIN * furthest, 1e-3)
    return Novelty(prototypes, torch.tensor([threshold, HUE_THRESHOLD]), scale)


def _nearest(points: Tensor, prototypes: Tensor, scale: Tensor | None = None) -> Tensor:
    if scale is not None:
        points, prototypes = points * scale, prototypes * scale
    beyond = torch.addmm(prototypes.square().sum(dim=1), points, prototypes.T, alpha=-2).amin(dim=1)
    return beyond.add_(torch.linalg.vector_norm(points, dim=1).square()).clamp_(min=0).sqrt_()
