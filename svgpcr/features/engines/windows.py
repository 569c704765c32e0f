"""The per-window engine: any timm backbone, run on each 224 px window by itself."""

import numpy as np
import timm
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from svgpcr.errors import WeightsError
from svgpcr.features.backbones.weights import Weights
from svgpcr.features.engines.engine import log_color, turned
from svgpcr.features.pca import Projection
from svgpcr.features.spec import CELL_PX, WINDOW_PX
from svgpcr.grid import Box
from svgpcr.slides.prepared import PreparedSlide

BATCH = {"cpu": 8, "cuda": 256}
PART_PX = 1024
CENTRE = slice(WINDOW_PX // 2 - 16, WINDOW_PX // 2 + 16)


class WindowEngine:
    def __init__(self, weights: Weights, precision: str, device: torch.device) -> None:
        self._dtype = getattr(torch, precision)
        self._network = _network(weights).to(device, self._dtype).eval()
        self._mean, self._deviation = weights.mean.to(device), weights.deviation.to(device)
        settings = weights.config["pretrained_cfg"]
        self._side_px = (
            settings["input_size"][-1] if settings.get("fixed_input_size") else WINDOW_PX
        )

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
            images = turned(windows[batch[:, 0], batch[:, 1]].permute(2, 3, 0, 1), view)
            colors = log_color(images[CENTRE, CENTRE].float().mean((0, 1)))
            images = ((images - self._mean) / self._deviation).permute(2, 3, 0, 1)
            if self._side_px != WINDOW_PX:
                images = F.interpolate(images, self._side_px, mode="bilinear")
            images = images.to(self._dtype, memory_format=torch.channels_last)
            features.append(torch.cat([colors, self._network(images).float()], dim=1))
        return torch.cat(features)


def _windows_of(cells: Box, step_px: int) -> Box:
    """The pixels under windows centred on `cells`."""
    before = (WINDOW_PX - step_px) // 2
    span = cells.scaled(step_px).moved(-before, -before)
    extra = WINDOW_PX - step_px
    return Box(span.left, span.top, span.right + extra, span.bottom + extra)


def _network(weights: Weights) -> torch.nn.Module:
    """The backbone up to its pooled features; for VGG, its last pool averaged, as in the paper."""
    architecture = weights.config["architecture"]
    try:
        arguments = {**weights.config.get("model_args", {}), "num_classes": 0}
        if architecture.startswith("vgg"):
            with torch.device("meta"):  # Its dense layers, which go unused, would take seconds.
                whole = timm.create_model(architecture, **arguments)
            network = whole.get_submodule("features").to_empty(device="cpu")
            network.load_state_dict(
                {k.removeprefix("features."): v for k, v in weights.tensors.items()}
            )
            return torch.nn.Sequential(network, torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
        network = timm.create_model(architecture, **arguments)
        missing = network.load_state_dict(weights.tensors, strict=False).missing_keys
    except (RuntimeError, TypeError) as error:
        missing = [" ".join(str(error).split())[:200]]
    if missing:
        raise WeightsError(
            f"These weights do not fit timm's {architecture} ({missing[0]}). "
            "Check that config.json and model.safetensors belong together."
        )
    return network
