"""Novelty detection: telling tissue like the training data from ink, fat and all else undrawn."""

from dataclasses import dataclass

import torch
from torch import Tensor

PROTOTYPES = 128
THRESHOLD = 1.9
"""In spreads of the training data. Nearly all of another patient's tissue of the same kinds lies
within 1.8, and fat beyond 2.2."""
MARGIN = 1.3
"""However varied the training cells are, the threshold is this far beyond nearly all of them."""
HUE_THRESHOLD = 0.18
"""In log ratios of colours. Tissue under ink keeps its texture, so only its hue gives it away."""


@dataclass(frozen=True)
class Novelty:
    prototypes: Tensor
    """(prototype, component): training cells, spread over all that was drawn."""
    threshold: Tensor
    """The distance to the nearest prototype beyond which a cell is novel: in texture, in hue."""

    def distance(self, features: Tensor) -> Tensor:
        """(item,): how far each is from the training data, where 1 is the threshold."""
        texture = _nearest(features, self.prototypes) / self.threshold[0]
        hue = _nearest(features[:, :2], self.prototypes[:, :2]) / self.threshold[1]
        return texture.maximum(hue)

    def to(self, device: torch.device) -> "Novelty":
        return Novelty(self.prototypes.to(device), self.threshold.to(device))


def fit_novelty(features: Tensor, labels: Tensor) -> Novelty:
    """Gives each class in `labels` (item,) as many prototypes, so that a rare one is not novel."""
    classes = labels.unique()
    each = max(4, PROTOTYPES // len(classes))
    members = [features[labels == label] for label in classes]
    prototypes = torch.cat([rows[:: len(rows) // each + 1] for rows in members])
    spread = float(features.var(dim=0, correction=0).sum().sqrt())
    furthest = float(_nearest(features, prototypes).quantile(0.99))
    threshold = max(THRESHOLD * spread, MARGIN * furthest, 1e-3)
    return Novelty(prototypes, torch.tensor([threshold, HUE_THRESHOLD]))


def _nearest(points: Tensor, prototypes: Tensor) -> Tensor:
    beyond = torch.addmm(prototypes.square().sum(dim=1), points, prototypes.T, alpha=-2).amin(dim=1)
    return beyond.add_(torch.linalg.vector_norm(points, dim=1).square()).clamp_(min=0).sqrt_()
