"""A convolutional network as a plain list of steps, which can run in any arithmetic."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from svgpcr.features.backbones.backbone import cell_sums
from svgpcr.features.spec import Layer

Operation = Callable[..., Tensor]
"""From maps (tile, channel, row, column), and those that the step adds, to the step's output."""
Crop = Callable[[Layer, Tensor], Tensor]


@dataclass(frozen=True)
class Pool:
    layer: Layer
    operation: Operation
    """It must work on whole numbers too, and keep their unit."""


@dataclass(frozen=True)
class Convolution:
    """A convolution and its ReLU."""

    layer: Layer
    weight: Tensor
    bias: Tensor
    stride: int = 1
    padding: int = 0
    dilation: int = 1
    adds: str | None = None
    """An earlier layer that is added before the ReLU. It may be overwritten."""
    joins: str | None = None
    """An earlier layer of half the stride, whose every second value is further input."""


Step = Pool | Convolution


@dataclass(frozen=True)
class Chain:
    steps: Sequence[Step]
    operations: Sequence[Operation]
    prepare: Operation
    """From RGB to the first step's input."""
    units: Mapping[str, Tensor]
    """For a layer that gives whole numbers, what one of them is worth in each channel."""
    means_dtype: torch.dtype

    def run(self, tiles: Tensor) -> Iterator[tuple[Layer, Tensor]]:
        """Each step's output (tile, channel, row, column) for `tiles` (tile, row, column, RGB)."""
        convolutions = [step for step in self.steps if isinstance(step, Convolution)]
        reused = {name for step in convolutions for name in (step.adds, step.joins)}
        maps = self.prepare(tiles).contiguous().permute(0, 3, 1, 2)
        earlier: dict[str, Tensor] = {}
        for step, operation in zip(self.steps, self.operations, strict=True):
            if isinstance(step, Convolution) and step.joins:
                joined = maps, earlier.pop(step.joins)[..., ::2, ::2]
                maps = torch.cat([each.movedim(1, 3) for each in joined], dim=3).movedim(3, 1)
            added = [earlier.pop(step.adds)] if isinstance(step, Convolution) and step.adds else []
            maps = operation(maps, *added)
            if step.layer.name in reused:
                earlier[step.layer.name] = maps
            yield step.layer, maps

    def cell_means(
        self, tiles: Tensor, cell_px: int, wanted: Collection[str], crop: Crop
    ) -> dict[str, Tensor]:
        """What a `Network` gives. `crop` takes the halo off, and puts the channels last."""
        means = {}
        for layer, maps in self.run(tiles):
            if layer.name in wanted:
                per_cell = max(1, cell_px // layer.stride_px)
                sums = cell_sums(crop(layer, maps), per_cell).to(self.means_dtype, copy=True)
                unit = self.units.get(layer.name, torch.tensor(1.0)) / per_cell**2
                means[layer.name] = sums.mul_(unit.to(sums.dtype))
        return means


def up_to(steps: Sequence[Step], wanted: Collection[str]) -> Sequence[Step]:
    """`steps` as far as the last that is wanted."""
    return steps[: max(at for at, step in enumerate(steps) if step.layer.name in wanted) + 1]


def float_chain(
    steps: Sequence[Step], input_mean: Tensor, dtype: torch.dtype, device: torch.device
) -> Chain:
    """The first step takes RGB from 0 to 255, less `input_mean`."""
    operations = [
        step.operation if isinstance(step, Pool) else _convolution(step, dtype, device)
        for step in steps
    ]
    mean = input_mean.to(device)
    means_dtype = dtype if dtype == torch.bfloat16 else torch.float32
    return Chain(steps, operations, lambda tiles: (tiles - mean).to(dtype), {}, means_dtype)


def _convolution(step: Convolution, dtype: torch.dtype, device: torch.device) -> Operation:
    weight = step.weight.to(device, dtype, memory_format=torch.channels_last)
    bias = step.bias.to(device, dtype)
    geometry = [step.stride] * 2, [step.padding] * 2, [step.dilation] * 2, 1
    if step.adds:
        return lambda maps, added: F.conv2d(maps, weight, bias, *geometry).add_(added).relu_()
    if device.type == "cuda" and dtype == torch.float16:
        return lambda maps: torch.cudnn_convolution_relu(maps, weight, bias, *geometry)
    return lambda maps: F.conv2d(maps, weight, bias, *geometry).relu_()
