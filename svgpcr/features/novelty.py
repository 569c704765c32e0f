"""Telling tissue that resembles the training data from ink, fat and all else that nobody drew."""

from dataclasses import dataclass

import torch
from torch import Tensor

LANDMARKS = 128
REACH = 1.9
"""The edge of the familiar, in spreads of the training data. Nearly all of another patient's tissue
of the same kinds lies within 1.8, and fat beyond 2.2."""
MARGIN = 1.3
"""However varied the training cells are, the edge is this far beyond nearly all of them."""
HUE_REACH = 0.18
"""In log ratios of colours. Tissue under ink keeps its texture, so only its hue gives it away."""


@dataclass(frozen=True)
class Novelty:
    landmarks: Tensor
    """(landmark, component): training cells, spread over all that was drawn."""
    reach: Tensor
    """In texture and in hue."""

    def distance(self, features: Tensor) -> Tensor:
        """(item,): how far each is from the training data, where 1 is the edge of the familiar."""
        texture = _nearest(features, self.landmarks) / self.reach[0]
        return texture.maximum(_nearest(features[:, :2], self.landmarks[:, :2]) / self.reach[1])

    def to(self, device: torch.device) -> "Novelty":
        return Novelty(self.landmarks.to(device), self.reach.to(device))


def fit_novelty(features: Tensor, labels: Tensor) -> Novelty:
    """Gives each class in `labels` (item,) as many landmarks, so a rare one is familiar too."""
    classes = labels.unique()
    each = max(4, LANDMARKS // len(classes))
    members = [features[labels == label] for label in classes]
    landmarks = torch.cat([rows[:: len(rows) // each + 1] for rows in members])
    spread = float(features.var(dim=0, correction=0).sum().sqrt())
    furthest = float(_nearest(features, landmarks).quantile(0.99))
    reach = max(REACH * spread, MARGIN * furthest, 1e-3)
    return Novelty(landmarks, torch.tensor([reach, HUE_REACH]))


def _nearest(points: Tensor, landmarks: Tensor) -> Tensor:
    beyond = torch.addmm(landmarks.square().sum(dim=1), points, landmarks.T, alpha=-2).amin(dim=1)
    return beyond.add_(torch.linalg.vector_norm(points, dim=1).square()).clamp_(min=0).sqrt_()
