"""From a block's features to smoothed probabilities, for one model or several at once."""

from collections.abc import Sequence

import torch
from torch import Tensor

from svgpcr.errors import OptionError
from svgpcr.features.engines.shared import window_sums
from svgpcr.features.pca import Projection
from svgpcr.maps.tissue_map import as_bytes
from svgpcr.trained.head import Head
from svgpcr.trained.model import TissueModel

ROWS_AT_ONCE = {"cpu": 2048, "cuda": 2**19}


class Scorer:
    def __init__(self, models: Sequence[TissueModel], device: torch.device) -> None:
        if len({(model.features, model.classes) for model in models}) > 1:
            raise OptionError("Models that are mapped together must share features and classes.")
        self.shape = len(models), len(models[0].classes) + 1
        """What each cell gets: for each model the probabilities, then 1 if it is novel."""
        distinct = {id(model.projection): model.projection for model in models}
        self.projection = Projection(
            torch.cat([each.matrix for each in distinct.values()], dim=1),
            torch.cat([each.shift for each in distinct.values()]),
        ).to(device)
        """The models' projections side by side, so that one pass of the network serves all."""
        self._projections = len(distinct)
        self._heads = [
            (Head(model, device), list(distinct).index(id(model.projection))) for model in models
        ]

    def __call__(self, features: Tensor, tissue: Tensor, smoothing: int) -> Tensor:
        """(row, column, *shape) as bytes, less a margin of half of `smoothing` cells."""
        rows = features.flatten(0, 1).unflatten(1, (self._projections, -1))
        scores = rows.new_zeros(len(rows), *self.shape)
        for batch in tissue.flatten().nonzero()[:, 0].split(ROWS_AT_ONCE[rows.device.type]):
            chosen = rows[batch]
            scores[batch] = torch.stack(
                [_scores(head, chosen[:, at]) for head, at in self._heads], dim=1
            )
        count = window_sums(tissue[..., None].float(), smoothing).clamp(min=1)
        smooth = window_sums(scores.reshape(*tissue.shape, -1), smoothing) / count
        smooth = smooth.unflatten(2, self.shape)
        return torch.cat([as_bytes(smooth[..., :-1]), smooth[..., -1:] > 1], dim=-1)


def _scores(head: Head, features: Tensor) -> Tensor:
    """(cell, class + 1): probabilities, then novelty."""
    return torch.column_stack([head.balanced(features), head.novelty(features)])
