"""A chain in 8-bit integers: on a CPU, two to four times as fast as float32.

Every channel has a unit of its own, folded into the next step's weights. Units come from a fixed
test card, not from slides, so a feature does not depend on the study that it is computed for.
"""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from svgpcr.features.backbones.chain import Chain, Convolution, Operation, Pool, Step, float_chain
from svgpcr.features.backbones.onednn import int8_convolution, largest_weight
from svgpcr.hardware import float_dtype

HEADROOM = 1.8
"""Tissue may drive a channel this many times as hard as the card does."""
CARD_PX = 160


def chain_in(
    precision: str, steps: Sequence[Step], input_mean: Tensor, halo_px: int, device: torch.device
) -> Chain:
    if precision != "int8":
        return float_chain(steps, input_mean, float_dtype(precision), device)
    card = _test_card(CARD_PX + 2 * halo_px)
    peaks, usuals = [], {}
    for layer, maps in float_chain(steps, input_mean, torch.float32, device).run(card[None]):
        peaks.append(maps.amax((0, 2, 3)))
        usuals[layer.name] = maps.mean((0, 2, 3))
    units, operations = _units(steps, peaks), []
    unit, offset, usual = torch.ones(3), input_mean, card.mean((0, 1))
    for step in steps:
        name = step.layer.name
        if isinstance(step, Pool):
            operations.append(step.operation)
        else:
            if step.joins:
                unit = torch.cat([unit, units[step.joins]])
                usual = torch.cat([usual, usuals[step.joins]])
                offset = torch.zeros_like(unit)
            operations.append(_quantised(step, unit, units[name], offset, usual / unit))
        unit, usual, offset = units[name], usuals[name], torch.zeros(step.layer.width)
    return Chain(steps, operations, torch.Tensor.byte, units, float_dtype(precision))


def _units(steps: Sequence[Step], peaks: Sequence[Tensor]) -> dict[str, Tensor]:
    """A pool keeps the unit of its input, and layers that are added together share theirs."""
    owner: dict[str, str] = {}
    highest: dict[str, Tensor] = {}
    previous = ""
    for step, peak in zip(steps, peaks, strict=True):
        name, shared = step.layer.name, previous if isinstance(step, Pool) else step.adds
        owner[name] = owner[shared] if shared else name
        highest[owner[name]] = peak.maximum(highest.get(owner[name], peak))
        previous = name
    # A channel that the card barely stirs may still wake on tissue.
    floored = {name: peak.clamp(min=peak.median()) for name, peak in highest.items()}
    return {name: HEADROOM * floored[owner[name]] / 255 for name in owner}


def _quantised(
    step: Convolution, unit: Tensor, next_unit: Tensor, offset: Tensor, usual: Tensor
) -> Operation:
    """Takes whole numbers worth `number * unit - offset`, and gives them in `next_unit`."""
    weight = step.weight * unit[:, None, None] / next_unit[:, None, None, None]
    scale = weight.abs().amax((1, 2, 3)).clamp(min=1e-12) / largest_weight()
    whole = (weight / scale[:, None, None, None]).round()
    # The bias makes up for what rounding the weights does to an input at its `usual` level.
    rounding = (weight - whole * scale[:, None, None, None]).sum((2, 3)) @ usual
    bias = (step.bias - step.weight.sum((2, 3)) @ offset) / next_unit + rounding
    return int8_convolution(step, whole.to(torch.int8), scale, bias)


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
