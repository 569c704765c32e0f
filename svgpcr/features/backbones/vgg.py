"""VGG16's convolutions, without padding, so that a value depends on the pixels under it alone."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from svgpcr.features.backbones.backbone import Network
from svgpcr.features.backbones.chain import Convolution, Pool, Step, up_to
from svgpcr.features.backbones.int8 import chain_in
from svgpcr.features.backbones.weights import Weights
from svgpcr.features.spec import Layer

STAGES = ((2, 64), (2, 128), (3, 256), (3, 512), (3, 512))
"""Convolutions and channels."""
LONGEST_STRIDE_PX = 8
"""The last two pools keep this stride, and what follows them is dilated instead."""


@dataclass(frozen=True)
class _Place:
    layer: Layer
    dilation: int
    margin_px: int
    """How much of the input the layer uses up on each side."""


def _places() -> Iterator[_Place]:
    stride_px = 1
    for stage, (count, width) in enumerate(STAGES, start=1):
        dilation = 2 if stage == 5 else 1
        for number in range(1, count + 1):
            layer = Layer(f"conv{stage}_{number}", width, stride_px)
            yield _Place(layer, dilation, dilation * stride_px)
        margin_px = stride_px if stride_px == LONGEST_STRIDE_PX else 0
        stride_px = min(2 * stride_px, LONGEST_STRIDE_PX)
        yield _Place(Layer(f"pool{stage}", width, stride_px), dilation, margin_px)


LAYERS = tuple(place.layer for place in _places())
HALOS_PX = dict(
    zip(
        (layer.name for layer in LAYERS),
        itertools.accumulate(place.margin_px for place in _places()),
        strict=True,
    )
)


class Vgg16:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self.layers, self.usual_layers = LAYERS, ("conv2_2", "conv3_3", "conv4_3")
        self.is_rectified, self.is_anchored, self.tile_px = True, False, 848

    @staticmethod
    def accepts(weights: Weights) -> bool:
        return weights.architecture == "vgg16"

    def halo_px(self, layers: Collection[str]) -> int:
        return max(HALOS_PX[name] for name in layers)

    def network(self, layers: Collection[str], precision: str, device: torch.device) -> Network:
        halo_px, steps = self.halo_px(layers), up_to(list(self._steps()), layers)
        chain = chain_in(precision, steps, self._weights.mean, halo_px, device)

        def crop(layer: Layer, maps: Tensor) -> Tensor:
            edge = (halo_px - HALOS_PX[layer.name]) // layer.stride_px
            return maps[..., edge : -edge or None, edge : -edge or None].permute(0, 2, 3, 1)

        return lambda tiles, cell_px: chain.cell_means(tiles, cell_px, layers, crop)

    def _steps(self) -> Iterator[Step]:
        index = 0  # timm numbers a convolution, its ReLU and a pool alike.
        for place in _places():
            if place.layer.name.startswith("pool"):
                yield _pool(place)
                index += 1
                continue
            weight, bias = (self._weights[f"features.{index}.{n}"] for n in ("weight", "bias"))
            if index == 0:
                weight = weight / self._weights.deviation[:, None, None]
            index += 2
            yield Convolution(place.layer, weight, bias, dilation=place.dilation)


def _pool(place: _Place) -> Pool:
    """A 2 by 2 maximum. Slices work alike for every type of number, and are quick on a CPU."""

    def halving(maps: Tensor) -> Tensor:
        rows = torch.maximum(maps[..., ::2, :], maps[..., 1::2, :])
        return torch.maximum(rows[..., ::2], rows[..., 1::2])

    def dilated(maps: Tensor) -> Tensor:
        near = 2 - place.dilation
        rows = torch.maximum(maps[..., near : near - 2, :], maps[..., 2:, :])
        return torch.maximum(rows[..., near : near - 2], rows[..., 2:])

    return Pool(place.layer, dilated if place.margin_px else halving)
