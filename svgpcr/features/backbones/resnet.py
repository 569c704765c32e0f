"""ResNet-18 and 34, with a halo so wide that their padding reaches no value that is kept."""

from collections.abc import Collection, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from svgpcr.features.backbones.backbone import Network, without_halo
from svgpcr.features.backbones.chain import Convolution, Pool, Step, up_to
from svgpcr.features.backbones.int8 import chain_in
from svgpcr.features.backbones.weights import Weights
from svgpcr.features.spec import CELL_PX, Layer

BLOCKS = {"resnet18": (2, 2, 2, 2), "resnet34": (3, 4, 6, 3)}
BATCH_NORM_EPSILON = 1e-5


class ResNet:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._steps = [*self._stem(), *self._stages()]
        self.layers = [step.layer for step in self._steps]
        self.usual_layers = "stem", "layer1", "layer2", "layer3"
        self.is_rectified, self.is_anchored, self.tile_px = True, False, 1408

    @staticmethod
    def accepts(weights: Weights) -> bool:
        """Only with two convolutions a block, the stem and three shortcuts: no more, no fewer."""
        blocks = BLOCKS.get(weights.architecture)
        if blocks is None or weights.config.get("model_args"):
            return False
        return sum(each.ndim == 4 for each in weights.tensors.values()) == 2 * sum(blocks) + 4

    def halo_px(self, layers: Collection[str]) -> int:
        """Half a cell short of a whole number of strides, which centres values on their cells."""
        radius_px, stride_px = 0, 1
        for step in up_to(self._steps, layers):
            radius_px += stride_px * (step.padding if isinstance(step, Convolution) else 1)
            stride_px = step.layer.stride_px
        stride_px = max(stride_px, CELL_PX)
        return (radius_px // stride_px + 1) * stride_px - CELL_PX // 2

    def network(self, layers: Collection[str], precision: str, device: torch.device) -> Network:
        halo_px = self.halo_px(layers)
        chain = chain_in(precision, up_to(self._steps, layers), self._weights.mean, halo_px, device)

        def run(tiles: Tensor, cell_px: int) -> dict[str, Tensor]:
            def crop(layer: Layer, maps: Tensor) -> Tensor:
                return without_halo(maps, tiles, halo_px, layer.stride_px)

            return chain.cell_means(tiles, cell_px, layers, crop)

        return run

    def _stem(self) -> Iterator[Step]:
        weight, bias = self._folded("conv1", "bn1")
        weight = weight / self._weights.deviation[:, None, None]
        yield Convolution(Layer("stem", len(bias), 2), weight, bias, stride=2, padding=3)
        yield Pool(Layer("pool", len(bias), 4), _overlapping_pool)

    def _stages(self) -> Iterator[Step]:
        """A stage's last output has the stage's name, such as "layer2"."""
        before = "pool"
        for stage, count in enumerate(BLOCKS[self._weights.architecture], start=1):
            for index in range(count):
                block, halves = f"layer{stage}.{index}", stage > 1 and index == 0
                weight, bias = self._folded(f"{block}.conv1", f"{block}.bn1")
                inner = Layer(f"{block}.conv1", len(bias), 2 << stage)
                yield Convolution(inner, weight, bias, stride=1 + halves, padding=1)

                name = f"layer{stage}" if index == count - 1 else block
                outer = Layer(name, inner.width, inner.stride_px)
                weight, bias = self._folded(f"{block}.conv2", f"{block}.bn2")
                if halves:
                    # The shortcut has negative values, which bytes cannot hold. So it is not a
                    # step of its own, but further input to this one, at the kernel's centre.
                    shortcut, shift = self._folded(f"{block}.downsample.0", f"{block}.downsample.1")
                    weight = torch.cat([weight, F.pad(shortcut, (1, 1, 1, 1))], dim=1)
                    yield Convolution(outer, weight, bias + shift, padding=1, joins=before)
                else:
                    yield Convolution(outer, weight, bias, padding=1, adds=before)
                before = name

    def _folded(self, convolution: str, norm: str) -> tuple[Tensor, Tensor]:
        """The weight and bias of a convolution together with its batch normalisation."""
        weights = self._weights
        deviation = (weights[f"{norm}.running_var"] + BATCH_NORM_EPSILON).sqrt()
        gain = weights[f"{norm}.weight"] / deviation
        bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        return weights[f"{convolution}.weight"] * gain[:, None, None, None], bias


def _overlapping_pool(maps: Tensor) -> Tensor:
    """The 3 by 3 maximum around every second value, by slices, which work for bytes too."""
    for _ in range(2):
        even, odd = maps[..., ::2, :].clone(), maps[..., 1::2, :]
        even[..., : odd.shape[2], :].clamp_(min=odd)
        even[..., 1:, :].clamp_(min=odd[..., : even.shape[2] - 1, :])
        maps = even.transpose(2, 3)
    return maps.contiguous(memory_format=torch.channels_last)
