"""From a block's features to smoothed probabilities, for one model or several at once."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from svgpcr.errors import OptionError
from svgpcr.features.engines.shared import window_sums
from svgpcr.features.pca import Projection
from svgpcr.maps.comparison import is_unsure
from svgpcr.maps.tissue_map import as_bytes
from svgpcr.slides.slide import Slide
from svgpcr.trained.head import Head
from svgpcr.trained.model import TissueModel

ROWS_AT_ONCE = {"cpu": 2048, "cuda": 2**19}


class Scorer:
    def __init__(
        self, models: Sequence[TissueModel], device: torch.device, slide: Slide | None = None
    ) -> None:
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
            (Head(model, device, slide), list(distinct).index(id(model.projection)))
            for model in models
        ]

    def __call__(
        self, features: Tensor, tissue: Tensor, wanted: Tensor, smoothing: int
    ) -> tuple[Tensor, Tensor]:
        """(row, column, *shape) as bytes, less a margin of half of `smoothing` cells.

        With them comes a tally (model, 2 + component) of the `wanted` cells that are not novel:
        their number, how many are unsure, and the sum of their features.
        """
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
        probabilities, novel = smooth[..., :-1], smooth[..., -1] > 1
        counted = wanted[..., None] & ~novel
        weights = F.pad(counted.permute(2, 0, 1), [smoothing // 2] * 4).flatten(1).to(rows)
        sums = [weight @ rows[:, at] for weight, (_, at) in zip(weights, self._heads, strict=True)]
        counts = [cells.sum(dim=(0, 1)) for cells in (counted, counted & is_unsure(probabilities))]
        tally = torch.column_stack([*counts, torch.stack(sums)])
        return torch.cat([as_bytes(probabilities), novel[..., None]], dim=-1), tally


def _scores(head: Head, features: Tensor) -> Tensor:
    """(cell, class + 1): probabilities, then novelty."""
    return torch.column_stack([head.balanced(features), head.novelty(features)])
