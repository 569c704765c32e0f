"""VGG16's convolutions, without padding, giving chosen layers on the grid of cells.

With no padding, an output depends on the pixels under it alone, so tiles join without seams.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from svgpcr.errors import WeightsError
from svgpcr.features.backbones.weights import Weights
from svgpcr.features.spec import CELL_PX, Geometry, vgg_geometry

Step = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Layer(Geometry):
    """A convolution with its ReLU or, where `weight` is None, a 2 by 2 max-pool."""

    weight: Tensor | None = None
    bias: Tensor | None = None


def read_layers(weights: Weights, wanted: Collection[str]) -> list[Layer]:
    """VGG16 as far as the last of `wanted`, taking RGB from 0 to 255 less `input_mean`."""
    if weights.config["architecture"] != "vgg16":
        raise WeightsError(
            f"The shared engine runs VGG16, not {weights.config['architecture']}. "
            "Use --engine windows for other backbones."
        )
    layers = list(_layers(weights))
    return layers[: max(index for index, layer in enumerate(layers) if layer.name in wanted) + 1]


def _layers(weights: Weights) -> Iterator[Layer]:
    index = 0  # timm numbers a convolution, its ReLU and a pool alike.
    for geometry in vgg_geometry():
        if geometry.name.startswith("pool"):
            yield Layer(**vars(geometry))
            index += 1
            continue
        weight, bias = (weights.tensors[f"features.{index}.{part}"] for part in ("weight", "bias"))
        if index == 0:
            weight = weight / weights.deviation[:, None, None]
        index += 2
        yield Layer(**vars(geometry), weight=weight.float(), bias=bias.float())


def pool(layer: Layer) -> Step:
    """By slices, which work alike for every type of number and beat torch's own on a CPU."""

    def halving(maps: Tensor) -> Tensor:
        rows = torch.maximum(maps[..., ::2, :], maps[..., 1::2, :])
        return torch.maximum(rows[..., ::2], rows[..., 1::2])

    def dilated(maps: Tensor) -> Tensor:
        near = 2 - layer.dilation
        rows = torch.maximum(maps[..., near : near - 2, :], maps[..., 2:, :])
        return torch.maximum(rows[..., near : near - 2], rows[..., 2:])

    return dilated if layer.margin_px else halving


def convolution(layer: Layer, dtype: torch.dtype, device: torch.device) -> Step:
    """The convolution and its ReLU, fused where the device's library can."""
    assert layer.weight is not None and layer.bias is not None
    weight = layer.weight.to(device, dtype, memory_format=torch.channels_last)
    bias, dilation = layer.bias.to(device, dtype), [layer.dilation] * 2
    if device.type == "cuda" and dtype == torch.float16:
        return lambda x: torch.cudnn_convolution_relu(x, weight, bias, [1, 1], [0, 0], dilation, 1)
    return lambda x: F.conv2d(x, weight, bias, dilation=dilation).relu_()


@dataclass(frozen=True)
class Trunk:
    layers: Sequence[Layer]
    steps: Sequence[Step]
    prepare: Step
    """From RGB to the first step's input."""
    units: Mapping[str, Tensor]
    """For a layer that gives whole numbers, what one of them is worth in each channel."""
    means_dtype: torch.dtype

    @property
    def halo_px(self) -> int:
        return sum(layer.margin_px for layer in self.layers)

    def run(self, pixels: Tensor) -> Iterator[tuple[Layer, Tensor]]:
        """Each layer's output (1, channel, row, column) for `pixels` (row, column, RGB)."""
        maps = self.prepare(pixels).contiguous()[None].permute(0, 3, 1, 2)
        for layer, step in zip(self.layers, self.steps, strict=True):
            maps = step(maps)
            yield layer, maps

    def cell_means(self, pixels: Tensor, wanted: Collection[str]) -> dict[str, Tensor]:
        """Each wanted layer as (row, column, channel), for the cells inside the halo."""
        means, margin_px = {}, self.halo_px
        for layer, maps in self.run(pixels):
            margin_px -= layer.margin_px
            if layer.name in wanted:
                edge, per_cell = margin_px // layer.stride_px, CELL_PX // layer.stride_px
                core = maps[0, :, edge : -edge or None, edge : -edge or None].permute(1, 2, 0)
                sums = cell_sums(core, per_cell).to(self.means_dtype, copy=True)
                unit = self.units.get(layer.name, torch.tensor(1.0)) / per_cell**2
                means[layer.name] = sums.mul_(unit.to(sums.dtype))
        return means


def cell_sums(maps: Tensor, per_cell: int) -> Tensor:
    """(row, column, channel), summed over squares of `per_cell`."""
    if per_cell == 1:
        return maps
    # Whole slices are added, which is several times as fast as `sum` over so short an axis.
    maps = maps.to(torch.float32 if maps.is_floating_point() else torch.int16)
    rows = reduce(torch.add, maps.unflatten(0, (-1, per_cell)).unbind(1))
    sums: Tensor = reduce(torch.add, rows.unflatten(1, (-1, per_cell)).unbind(2))
    return sums


def float_trunk(
    layers: Sequence[Layer], input_mean: Tensor, dtype: torch.dtype, device: torch.device
) -> Trunk:
    steps = [
        pool(each) if each.weight is None else convolution(each, dtype, device) for each in layers
    ]
    mean = input_mean.to(device)
    means_dtype = dtype if dtype == torch.bfloat16 else torch.float32
    return Trunk(layers, steps, lambda pixels: (pixels - mean).to(dtype), {}, means_dtype)
