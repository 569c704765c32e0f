"""The per-window engine: any backbone, run on each 224 px window by itself."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from svgpcr.features.backbones.libraries import timm_model, transformers_model
from svgpcr.features.backbones.weights import Weights
from svgpcr.features.engines.engine import checked, log_color
from svgpcr.features.engines.views import to_view
from svgpcr.features.pca import Projection
from svgpcr.features.spec import CELL_PX, WINDOW_PX
from svgpcr.grid import Box
from svgpcr.hardware import float_dtype
from svgpcr.slides.prepared import PreparedSlide

BATCH = {"cpu": 8, "cuda": 256}
PART_PX = 1024
CENTRE = slice(WINDOW_PX // 2 - 16, WINDOW_PX // 2 + 16)


class WindowEngine:
    def __init__(self, weights: Weights, precision: str, device: torch.device) -> None:
        self._weights, self._dtype = weights, float_dtype(precision)
        self._network = _network(weights, self._dtype, device)
        is_fixed = weights.config.get("pretrained_cfg", {}).get("fixed_input_size")
        self._side_px = weights.input_size[-1] if is_fixed else WINDOW_PX

    def reads(self, slide: PreparedSlide, cells: Box, step_px: int) -> list[Box]:
        return [_windows_of(cells, step_px)]

    def dense(
        self, slide: PreparedSlide, cells: Box, step_px: int, projection: Projection
    ) -> Tensor:
        features = projection.shift.new_zeros(*cells.shape, len(projection.shift))
        for part in cells.split(max(1, PART_PX // step_px)):
            tissue = slide.has_tissue(slide.grid(step_px), part)
            if tissue.any():
                described = self._describe(slide, part, step_px, tissue, view=0)
                features[part.within(cells)][torch.from_numpy(tissue)] = projection(described)
        return features

    def sparse(
        self, slide: PreparedSlide, cells: Box, picks: NDArray[np.bool_], view: int
    ) -> Tensor:
        return self._describe(slide, cells, CELL_PX, picks, view)

    def _describe(
        self, slide: PreparedSlide, cells: Box, step_px: int, picks: NDArray[np.bool_], view: int
    ) -> Tensor:
        pixels = slide.pixels(_windows_of(cells, step_px))
        windows = pixels.unfold(0, WINDOW_PX, step_px).unfold(1, WINDOW_PX, step_px)
        features = []
        for batch in torch.from_numpy(np.argwhere(picks)).split(BATCH[slide.device.type]):
            images = to_view(windows[batch[:, 0], batch[:, 1]].permute(2, 3, 0, 1), view)
            colors = log_color(images[CENTRE, CENTRE].float().mean((0, 1)))
            images = self._weights.normalised(images.permute(2, 0, 1, 3))
            if self._side_px != WINDOW_PX:
                images = F.interpolate(images, self._side_px, mode="bilinear")
            images = images.to(self._dtype, memory_format=torch.channels_last)
            features.append(torch.cat([colors, self._network(images).float()], dim=1))
        return checked(torch.cat(features))


def _windows_of(cells: Box, step_px: int) -> Box:
    """The pixels under windows centred on `cells`."""
    before = (WINDOW_PX - step_px) // 2
    span = cells.scaled(step_px).moved(-before, -before)
    extra = WINDOW_PX - step_px
    return Box(span.left, span.top, span.right + extra, span.bottom + extra)


@lru_cache(maxsize=2)
def _network(
    weights: Weights, dtype: torch.dtype, device: torch.device
) -> Callable[[Tensor], Tensor]:
    """The backbone's pooled features or, if it does not pool its tokens, its class token."""
    if not weights.is_timm:
        model = transformers_model(weights).to(device, dtype)
        return lambda images: model(images, interpolate_pos_encoding=True).last_hidden_state[:, 0]
    model = timm_model(weights).to(device, dtype)

    def describe(images: Tensor) -> Tensor:
        features: Tensor = model(images)
        return features[:, 0] if features.ndim == 3 else features

    return describe
