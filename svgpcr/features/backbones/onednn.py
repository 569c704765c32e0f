"""oneDNN's 8-bit convolution. Its operators are private to torch, and used nowhere else."""

from functools import cache

import torch
from torch import Tensor

from svgpcr.features.backbones.chain import Convolution, Operation
from svgpcr.features.spec import Layer

TORCH_VERSIONS = (2, 11), (2, 14)
"""The first and last that are known to have these operators. Others compute in floating point."""


def has_operators() -> bool:
    first, last = TORCH_VERSIONS
    version = tuple(int(part) for part in torch.__version__.split(".")[:2])
    return first <= version <= last and bool(torch.backends.mkldnn.is_available())


@cache
def largest_weight() -> int:
    """Without VNNI, pairs of products are summed in 16 bits, which leaves a weight only 7.

    This is tried out, since oneDNN can be told to use less than the processor has.
    """
    width = 64
    weight, bias = torch.full((width, width, 3, 3), 127, dtype=torch.int8), torch.zeros(width)
    scale = torch.full((width,), 1 / float(weight[0].sum()))
    mean = int8_convolution(Convolution(Layer("mean", width, 1), weight, bias), weight, scale, bias)
    white = torch.full((1, 8, 8, width), 255, dtype=torch.uint8).permute(0, 3, 1, 2)
    return 127 if mean(white).min() == 255 else 63


def int8_convolution(step: Convolution, weight: Tensor, scale: Tensor, bias: Tensor) -> Operation:
    """`step` from bytes to bytes, with weights worth `weight * scale` for each output channel."""
    geometry = [step.stride] * 2, [step.padding] * 2, [step.dilation] * 2, 1
    packed = torch.ops.onednn.qconv_prepack(weight, scale, 1.0, 0, *geometry, None)
    as_is = 1.0, 0  # A scale and a zero point.
    inputs = *as_is, packed, scale, torch.zeros(len(scale), dtype=torch.int64)
    outputs = bias, *geometry, *as_is, None
    relu: tuple[str, list[float], str] = "relu", [], ""
    convolve = torch.ops.onednn.qconv2d_pointwise
    if step.adds:
        return lambda maps, added: convolve.binary(
            maps, *inputs, added, *outputs, *as_is, "sum", None, *relu
        )
    return lambda maps: convolve(maps, *inputs, *outputs, *relu)
