"""Telling tissue that resembles the training data from tissue that nobody drew."""

from dataclasses import dataclass

import torch
from torch import Tensor

LANDMARKS = 192
REACH = 1.6
"""Tissue is unfamiliar this many times as far from every landmark as nearly all training cells."""


@dataclass(frozen=True)
class Familiarity:
    landmarks: Tensor
    """(landmark, component): training cells, spread over all that was drawn."""
    radius: Tensor

    def distance(self, features: Tensor) -> Tensor:
        """(item,): how far each is from the training data, where 1 is the edge of the familiar."""
        return torch.cdist(features, self.landmarks).amin(dim=1) / self.radius

    def to(self, device: torch.device) -> "Familiarity":
        return Familiarity(self.landmarks.to(device), self.radius.to(device))


def fit_familiarity(features: Tensor, labels: Tensor) -> Familiarity:
    """Gives each class in `labels` (item,) as many landmarks, so a rare one is familiar too."""
    classes = labels.unique()
    each = max(4, LANDMARKS // len(classes))
    members = [features[labels == label] for label in classes]
    # At most every other cell is a landmark, which leaves the rest to measure the radius.
    landmarks = torch.cat([rows[:: max(2, len(rows) // each + 1)] for rows in members])
    distances = torch.cdist(features, landmarks).amin(dim=1)
    return Familiarity(landmarks, (REACH * distances.quantile(0.99)).clamp(min=1e-3))
