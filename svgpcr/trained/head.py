"""A trained model applied to projected features."""

import torch
from torch import Tensor

from svgpcr.model.methods import restore
from svgpcr.slides.slide import Slide, content_key
from svgpcr.trained.corrected import slide_number
from svgpcr.trained.model import TissueModel


class Head:
    """Every method takes features as (cell, component), on `device`."""

    def __init__(
        self, model: TissueModel, device: torch.device | str = "cpu", slide: Slide | None = None
    ) -> None:
        device = torch.device(device)
        number = slide_number(model.corrections, content_key(slide)) if slide else None
        self._classifier = restore(model.method, model.classifier, device, number)
        self._class_weights = torch.tensor(model.class_weights, device=device)
        self._novelty = model.novelty.to(device)

    def probabilities(self, features: Tensor) -> Tensor:
        """(cell, class), at the classes' odds in training."""
        return self._classifier.probabilities(features)

    def balanced(self, features: Tensor) -> Tensor:
        """(cell, class), at the odds that a map gives the classes."""
        odds = self.probabilities(features) * self._class_weights
        return odds / odds.sum(dim=1, keepdim=True)

    def novelty(self, features: Tensor) -> Tensor:
        """(cell,): above 1 where the tissue is unlike any that the model was trained on."""
        return self._novelty.distance(features)
