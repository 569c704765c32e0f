"""The Backbone protocol: what the shared engine needs to know of a pretrained network."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import reduce
from typing import Protocol

import torch
from torch import Tensor

from svgpcr.features.backbones.weights import Weights
from svgpcr.features.spec import Layer

Network = Callable[[Tensor, int], Mapping[str, Tensor]]
"""Takes tiles (tile, row, column, RGB) from 0 to 255 with their halo, and the side of a cell.

Gives each layer as (tile, row, column, channel) without the halo. A layer has a value for each cell
or, if its stride is longer than a cell, for each step of its stride.
"""


class Backbone(Protocol):
    """A family of networks, made from the weights of one of them. Lengths are in input pixels."""

    @property
    def layers(self) -> Sequence[Layer]:
        """Strides are powers of two, and never get shorter."""

    @property
    def usual_layers(self) -> Sequence[str]:
        """Those to use where a recipe does not say."""

    is_rectified: bool
    """Whether no value can be negative."""
    is_anchored: bool
    """Whether a value can depend on pixels beyond the halo, so that tiles must not move."""
    tile_px: int
    """The longest side of a tile, without its halo."""

    def __init__(self, weights: Weights) -> None: ...

    @staticmethod
    def accepts(weights: Weights) -> bool: ...

    def halo_px(self, layers: Collection[str]) -> int: ...

    def network(self, layers: Collection[str], precision: str, device: torch.device) -> Network: ...


def cell_sums(maps: Tensor, per_cell: int) -> Tensor:
    """(..., row, column, channel), summed over squares of `per_cell`."""
    if per_cell <= 1:
        return maps
    # Whole slices are added, which is several times as fast as `sum` over so short an axis.
    maps = maps.to(torch.float32 if maps.is_floating_point() else torch.int16)
    rows = reduce(torch.add, maps.unflatten(-3, (-1, per_cell)).unbind(-3))
    sums: Tensor = reduce(torch.add, rows.unflatten(-2, (-1, per_cell)).unbind(-2))
    return sums


def without_halo(maps: Tensor, tiles: Tensor, halo_px: int, stride_px: int) -> Tensor:
    """(tile, row, column, channel), from a padded layer's output (tile, channel, row, column)."""
    first = -(-halo_px // stride_px)
    rows, columns = ((side - 2 * halo_px) // stride_px for side in tiles.shape[1:3])
    return maps[..., first : first + rows, first : first + columns].permute(0, 2, 3, 1)
