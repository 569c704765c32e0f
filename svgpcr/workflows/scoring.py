"""From a block's features to smoothed probabilities, for one model or several at once."""

from collections.abc import Sequence

import torch
from torch import Tensor

from svgpcr.errors import OptionError
from svgpcr.features.projection import Projection
from svgpcr.features.shared import window_sums
from svgpcr.model.methods import restore
from svgpcr.model_file import TissueModel
from svgpcr.workflows.tissue_map import as_bytes

ROWS_AT_ONCE = {"cpu": 2048, "cuda": 2**19}


class Scorer:
    def __init__(self, models: Sequence[TissueModel], device: torch.device) -> None:
        if len({(model.features, model.classes) for model in models}) > 1:
            raise OptionError("Models that are mapped together must share features and classes.")
        self.shape = len(models), len(models[0].classes) + 1
        """What each cell gets: for each model the probabilities, then 1 if it is unfamiliar."""
        distinct = {id(model.projection): model.projection for model in models}
        self.projection = Projection(
            torch.cat([each.matrix for each in distinct.values()], dim=1),
            torch.cat([each.shift for each in distinct.values()]),
        ).to(device)
        """The models' projections side by side, so that one pass of the network serves all."""
        self._projections = len(distinct)
        self._heads = [
            _Head(model, list(distinct).index(id(model.projection)), device) for model in models
        ]

    def __call__(self, features: Tensor, tissue: Tensor, smoothing: int) -> Tensor:
        """(row, column, *shape) as bytes, less a margin of half of `smoothing` cells."""
        rows = features.flatten(0, 1).unflatten(1, (self._projections, -1))
        scores = rows.new_zeros(len(rows), *self.shape)
        for batch in tissue.flatten().nonzero()[:, 0].split(ROWS_AT_ONCE[rows.device.type]):
            chosen = rows[batch]
            scores[batch] = torch.stack([head(chosen) for head in self._heads], dim=1)
        count = window_sums(tissue[..., None].float(), smoothing).clamp(min=1)
        smooth = window_sums(scores.reshape(*tissue.shape, -1), smoothing) / count
        smooth = smooth.unflatten(2, self.shape)
        return torch.cat([as_bytes(smooth[..., :-1]), smooth[..., -1:] > 1], dim=-1)


class _Head:
    def __init__(self, model: TissueModel, projection: int, device: torch.device) -> None:
        self._projection = projection
        self._classifier = restore(model.method, model.classifier, device)
        self._class_weights = torch.tensor(model.class_weights, device=device)
        self._familiarity = model.familiarity.to(device)

    def __call__(self, rows: Tensor) -> Tensor:
        """(cell, projection, component) to (cell, class + 1): probabilities, then distance."""
        features = rows[:, self._projection]
        odds = self._classifier.probabilities(features) * self._class_weights
        distance = self._familiarity.distance(features)
        return torch.column_stack([odds / odds.sum(dim=1, keepdim=True), distance])
