"""VGG16 in 8-bit integers, through oneDNN: about four times as fast as float32 on a CPU.

Every channel has a unit of its own, folded into the next layer's weights. Units come from a fixed
test card, not from slides, so a feature does not depend on the study that it is computed for.
"""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from svgpcr.features.backbones.vgg import Layer, Step, Trunk, float_trunk, pool
from svgpcr.hardware import has_bfloat16

HEADROOM = 1.8
"""Tissue may drive a channel this many times as hard as the card does."""
CARD_PX = 160


def int8_trunk(layers: Sequence[Layer], input_mean: Tensor) -> Trunk:
    exact = float_trunk(layers, input_mean, torch.float32, torch.device("cpu"))
    card = _test_card(CARD_PX + 2 * exact.halo_px)
    steps, units = [], {}
    unit, offset, usual = torch.ones(3), input_mean, card.mean((0, 1))
    for layer, maps in exact.run(card):
        if layer.weight is None:
            steps.append(pool(layer))
        else:
            peak = maps.amax((0, 2, 3))
            # A channel that the card barely stirs may still wake on tissue.
            next_unit = HEADROOM * peak.clamp(min=peak.median()) / 255
            steps.append(_convolution(layer, unit, next_unit, offset, usual))
            unit, offset = next_unit, torch.zeros_like(peak)
        units[layer.name], usual = unit, maps.mean((0, 2, 3)) / unit
    means_dtype = torch.bfloat16 if has_bfloat16() else torch.float32
    return Trunk(layers, steps, torch.Tensor.byte, units, means_dtype)


def _convolution(
    layer: Layer, unit: Tensor, next_unit: Tensor, offset: Tensor, usual: Tensor
) -> Step:
    """Takes whole numbers worth `number * unit - offset`, and gives them in `next_unit`."""
    assert layer.weight is not None and layer.bias is not None
    weight = layer.weight * unit[:, None, None] / next_unit[:, None, None, None]
    scale = weight.abs().amax((1, 2, 3)).clamp(min=1e-12) / 127
    whole = (weight / scale[:, None, None, None]).round()
    # The bias makes up for what rounding the weights does to an input at its `usual` level.
    rounding = (weight - whole * scale[:, None, None, None]).sum((2, 3)) @ usual
    bias = (layer.bias - layer.weight.sum((2, 3)) @ offset) / next_unit + rounding
    geometry = [1, 1], [0, 0], [layer.dilation] * 2, 1
    packed = torch.ops.onednn.qconv_prepack(whole.to(torch.int8), scale, 1.0, 0, *geometry, None)
    zero = torch.zeros(len(scale), dtype=torch.int64)
    return lambda maps: torch.ops.onednn.qconv2d_pointwise(
        maps, 1.0, 0, packed, scale, zero, bias, *geometry, 1.0, 0, None, "relu", [], ""
    )


def _test_card(side_px: int) -> Tensor:
    """(row, column, RGB): haematoxylin and eosin in hard-edged blobs and fibres of many sizes."""
    generator = torch.Generator().manual_seed(0)

    def noise(*grains_px: tuple[int, int]) -> Tensor:
        coarse = [
            torch.randn(1, 2, side_px // down + 2, side_px // across + 2, generator=generator)
            for down, across in grains_px
        ]
        layers = [F.interpolate(each, (side_px, side_px), mode="bicubic") for each in coarse]
        return torch.stack(layers).sum(0)[0].permute(1, 2, 0) / math.sqrt(len(layers))

    blobs = torch.sigmoid(6 * noise((5, 5), (10, 10), (14, 14), (30, 4), (4, 30), (48, 48)) - 2)
    density = 1.6 * blobs * (1 + 0.35 * noise((1, 1), (2, 2), (40, 40))).clamp(min=0)
    absorption = torch.tensor([[0.65, 0.85, 0.35], [0.1, 0.7, 0.25]])
    return 250 * torch.exp(-density @ absorption)
