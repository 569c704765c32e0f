"""The shared engine: convolutions run once over a tile, and each window pools their output."""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from svgpcr.features.backbones.int8 import int8_trunk
from svgpcr.features.backbones.vgg import Trunk, cell_sums, float_trunk, read_layers
from svgpcr.features.backbones.weights import Weights
from svgpcr.features.engines.engine import log_color, turned, turned_back
from svgpcr.features.pca import Projection
from svgpcr.features.spec import CELL_PX, COLOR, FeatureSpec
from svgpcr.grid import Box
from svgpcr.slides.prepared import PreparedSlide

TILE_CELLS = {"int8": 106, "bfloat16": 88, "float16": 88, "float32": 76}
GPU_TILE_CELLS = 530
"""The most that goes through the network at once. Larger tiles waste less on their halo."""

Offset = tuple[int, int]
Reduce = Callable[[int, Sequence[Tensor]], Tensor]
"""Joins the layers of the pooling with the given index into one (row, column, channel)."""


class SharedEngine:
    def __init__(
        self, spec: FeatureSpec, weights: Weights, precision: str, device: torch.device
    ) -> None:
        self._spec = spec
        self._context = max(pooling.window_cells for pooling in spec.poolings) // 2
        self._tile_cells = GPU_TILE_CELLS if device.type == "cuda" else TILE_CELLS[precision]
        self._trunk = build_trunk(spec, weights, precision, device)
        self._widths = [pooling.widths for pooling in spec.poolings]

    def reads(self, slide: PreparedSlide, cells: Box, step_px: int) -> list[Box]:
        around = cells.reduced(CELL_PX // step_px).grown(self._context)
        tiles = self._tiles(around, slide.has_tissue(slide.grid(CELL_PX), around))
        return [tile.scaled(CELL_PX).grown(self._trunk.halo_px) for tile in tiles]

    def dense(
        self, slide: PreparedSlide, cells: Box, step_px: int, projection: Projection
    ) -> Tensor:
        """A step below one cell takes a pass for each shift of the grid, interleaved."""
        by_pooling = projection.matrix.split([sum(widths) for widths in self._widths])

        def project(index: int, layers: Sequence[Tensor]) -> Tensor:
            matrices = by_pooling[index].split(self._widths[index])
            pairs = zip(layers, matrices, strict=True)
            first, *rest = (layer @ matrix.to(layer.dtype) for layer, matrix in pairs)
            total: Tensor = functools.reduce(torch.Tensor.add_, rest, first.float())
            return total

        shifts = CELL_PX // step_px
        coarse = cells.reduced(shifts)
        offsets = [(2 * shift + 1) * step_px // 2 - CELL_PX // 2 for shift in range(shifts)]
        passes = []
        for down, across in itertools.product(offsets, repeat=2):
            first, *rest = self._pooled(slide, coarse, project, offset=(across, down))
            passes.append(sum(rest, start=first.add_(projection.shift)))
        if shifts == 1:
            return passes[0]
        woven: Tensor = torch.stack(passes).unflatten(0, (shifts, shifts)).permute(2, 0, 3, 1, 4)
        fine = coarse.scaled(shifts)
        return woven.reshape(*fine.shape, -1)[cells.within(fine)]

    def sparse(
        self, slide: PreparedSlide, cells: Box, picks: NDArray[np.bool_], view: int
    ) -> Tensor:
        pooled = self._pooled(slide, cells, lambda _, layers: torch.cat(list(layers), 2), view=view)
        return torch.cat([maps[torch.from_numpy(picks)] for maps in pooled], dim=1)

    def _pooled(
        self,
        slide: PreparedSlide,
        cells: Box,
        reduce: Reduce,
        offset: Offset = (0, 0),
        view: int = 0,
    ) -> list[Tensor]:
        """For each pooling, (row, column, channel): the mean over the tissue in its window.

        Leaving glass out of the mean spares computing it, and keeps the edge of a section from
        looking like a tissue of its own.
        """
        around = cells.grown(self._context)
        tissue = slide.has_tissue(slide.grid(CELL_PX, *offset), around)
        weight = torch.from_numpy(tissue).to(slide.device, torch.float32)[..., None]
        maps = [
            weight.new_zeros(
                *around.shape, reduce(index, [weight.new_zeros(0, 0, n) for n in widths]).shape[2]
            )
            for index, widths in enumerate(self._widths)
        ]
        for tile in self._tiles(around, tissue):
            means = self._cell_means(slide, tile, offset, view)
            for index, pooling in enumerate(self._spec.poolings):
                joined = reduce(index, [means[name] for name in pooling.layers])
                torch.mul(joined, weight[tile.within(around)], out=maps[index][tile.within(around)])
        pooled = []
        for pooling in self._spec.poolings:
            window = pooling.window_cells
            needed = cells.grown(window // 2).within(around)
            count = window_sums(weight[needed], window).clamp_(min=1)
            pooled.append(window_sums(maps.pop(0)[needed], window).div_(count))
        return pooled

    def _cell_means(
        self, slide: PreparedSlide, tile: Box, offset: Offset, view: int
    ) -> dict[str, Tensor]:
        core = tile.scaled(CELL_PX).moved(*offset)
        box = core.grown(self._trunk.halo_px)
        pixels = slide.pixels(box)
        means = self._trunk.cell_means(turned(pixels, view), self._spec.layers)
        # Every fourth pixel each way is plenty for a cell's colour.
        colors = cell_sums(pixels[core.within(box)][2::4, 2::4], CELL_PX // 4) / 4
        for mean in means.values() if self._spec.square_root else ():
            mean.clamp_(min=1e-12).sqrt_()  # Roots of exact zeros take a slow path.
        return {COLOR: log_color(colors)} | {
            name: turned_back(mean, view) for name, mean in means.items()
        }

    def _tiles(self, cells: Box, tissue: NDArray[np.bool_]) -> list[Box]:
        """Tiles that cover the `tissue` among `cells`, each trimmed to what it holds."""
        tiles = (part.trimmed(tissue[part.within(cells)]) for part in cells.split(self._tile_cells))
        return [tile for tile in tiles if not tile.is_empty]


def build_trunk(spec: FeatureSpec, weights: Weights, precision: str, device: torch.device) -> Trunk:
    layers = read_layers(weights, spec.layers)
    if precision == "int8":
        return int8_trunk(layers, weights.mean)
    return float_trunk(layers, weights.mean, getattr(torch, precision), device)


def window_sums(maps: Tensor, window: int) -> Tensor:
    """The sum over every whole `window` by `window` square of (row, column, channel)."""
    planes = maps[None].permute(0, 3, 1, 2)
    for size in (window, 1), (1, window):
        planes = F.avg_pool2d(planes, size, stride=1, divisor_override=1)
    return planes[0].permute(1, 2, 0)
