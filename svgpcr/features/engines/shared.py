"""The shared engine: each backbone runs once over a tile, and every window pools its output."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from svgpcr.features.engines.engine import checked
from svgpcr.features.engines.tiles import Tiler, Viewpoint
from svgpcr.features.pca import Projection
from svgpcr.features.spec import CELL_PX
from svgpcr.grid import Box
from svgpcr.slides.prepared import PreparedSlide


@dataclass(frozen=True)
class _Group:
    """Successive layers of one backbone that have the same grid and the same window."""

    tiler: Tiler
    layers: tuple[str, ...]
    cells_per_value: int
    window_cells: int

    @property
    def widths(self) -> list[int]:
        return [self.tiler.spec.layer(name).width for name in self.layers]


Join = Callable[[_Group, Sequence[Tensor]], Tensor]
"""Makes one (row, column, channel) of a group's layers, by a linear map."""


class SharedEngine:
    def __init__(self, tilers: Sequence[Tiler]) -> None:
        self._tilers = tilers
        self._groups = [
            _Group(tiler, tuple(layers), cells_per_value, pooling.window_cells)
            for tiler in tilers
            for pooling in tiler.spec.poolings
            for cells_per_value, layers in itertools.groupby(pooling.layers, tiler.cells_per_value)
        ]
        self._context = max(group.window_cells for group in self._groups) // 2

    def reads(self, slide: PreparedSlide, cells: Box, step_px: int) -> list[Box]:
        around = cells.reduced(CELL_PX // step_px).grown(self._context)
        return [box for tiler in self._tilers for box in tiler.reads_px(Viewpoint(slide), around)]

    def dense(
        self, slide: PreparedSlide, cells: Box, step_px: int, projection: Projection
    ) -> Tensor:
        """A step below one cell takes a pass for each shift of the grid, interleaved."""
        shifts = CELL_PX // step_px
        coarse = cells.reduced(shifts)
        offsets = [(2 * shift + 1) * step_px // 2 - CELL_PX // 2 for shift in range(shifts)]
        passes = [
            self._projected(Viewpoint(slide, (across, down)), coarse, projection)
            for down, across in itertools.product(offsets, repeat=2)
        ]
        if shifts == 1:
            return passes[0]
        woven: Tensor = torch.stack(passes).unflatten(0, (shifts, shifts)).permute(2, 0, 3, 1, 4)
        fine = coarse.scaled(shifts)
        return woven.reshape(*fine.shape, -1)[cells.within(fine)]

    def sparse(
        self, slide: PreparedSlide, cells: Box, picks: NDArray[np.bool_], view: int
    ) -> Tensor:
        seen, around = Viewpoint(slide, view=view), cells.grown(self._context)
        pool = _TissueMean(seen, cells, around)
        parts = []
        for group, box, maps in self._mosaics(
            seen, cells, lambda _, layers: torch.cat([*layers], 2)
        ):
            whole = maps.new_zeros(*around.shape, maps.shape[2])
            _add_on_cells(whole, around, maps, box, group.cells_per_value)
            parts.append(pool(whole, group.window_cells)[torch.from_numpy(picks)])
        return checked(torch.cat(parts, dim=1))

    def _projected(self, seen: Viewpoint, cells: Box, projection: Projection) -> Tensor:
        """Projecting first leaves far fewer channels to interpolate and pool."""
        rows = projection.matrix.split([sum(group.widths) for group in self._groups])
        matrices = dict(zip(self._groups, rows, strict=True))

        def project(group: _Group, layers: Sequence[Tensor]) -> Tensor:
            pairs = zip(layers, matrices[group].split(group.widths), strict=True)
            first, *rest = (layer @ matrix.to(layer.dtype) for layer, matrix in pairs)
            total: Tensor = functools.reduce(torch.Tensor.add_, rest, first.float())
            return total

        around = cells.grown(self._context)
        by_window: dict[int, Tensor] = {}
        for group, box, maps in self._mosaics(seen, cells, project):
            if group.window_cells not in by_window:
                if box == around and group.cells_per_value == 1:
                    by_window[group.window_cells] = maps
                    continue
                by_window[group.window_cells] = maps.new_zeros(*around.shape, maps.shape[2])
            _add_on_cells(by_window[group.window_cells], around, maps, box, group.cells_per_value)
        del maps
        pool = _TissueMean(seen, cells, around)
        pooled = (pool(by_window.pop(window), window) for window in list(by_window))
        first = next(pooled).add_(projection.shift)
        return checked(functools.reduce(torch.Tensor.add_, pooled, first))

    def _mosaics(
        self, seen: Viewpoint, cells: Box, join: Join
    ) -> Iterator[tuple[_Group, Box, Tensor]]:
        """Each group's joined layers on its own grid, and the cells that these cover."""
        around, inner = cells.grown(self._context), cells.grown(-self._context - 2)
        for tiler in self._tilers:
            groups = [group for group in self._groups if group.tiler is tiler]
            span = tiler.span(seen.slide, around)
            boxes = {group: around if group.cells_per_value == 1 else span for group in groups}
            mosaics = {}
            for group, box in boxes.items():
                empty = [torch.zeros(0, 0, n, device=seen.slide.device) for n in group.widths]
                joined, values = join(group, empty), box.reduced(group.cells_per_value)
                mosaics[group] = joined.new_zeros(*values.shape, joined.shape[2])
            for tile, layers in tiler.layers(seen, around, inner):
                for group, box in boxes.items():
                    source, target = (each.reduced(group.cells_per_value) for each in (tile, box))
                    if not (both := source & target).is_empty:
                        parts = [layers[name][both.within(source)] for name in group.layers]
                        mosaics[group][both.within(target)] = join(group, parts)
            for group, box in boxes.items():
                yield group, box, mosaics.pop(group)


class _TissueMean:
    """Takes maps (row, column, channel) of `around` to their means in windows on `cells`.

    Leaving glass out of the mean spares computing it, and keeps the edge of a section from looking
    like a tissue of its own.
    """

    def __init__(self, seen: Viewpoint, cells: Box, around: Box) -> None:
        self._cells, self._around = cells, around
        tissue = torch.from_numpy(seen.tissue(around))
        self._weight = tissue.to(seen.slide.device, torch.float32)[..., None]

    def __call__(self, maps: Tensor, window: int) -> Tensor:
        needed = self._cells.grown(window // 2).within(self._around)
        count = window_sums(self._weight[needed], window).clamp_(min=1)
        return window_sums(maps.mul_(self._weight)[needed], window).div_(count)


def _add_on_cells(total: Tensor, cells: Box, maps: Tensor, box: Box, cells_per_value: int) -> None:
    """Adds `maps`, which cover `box`, to `total`, which covers `cells`."""
    if (both := box & cells).is_empty:
        return
    if cells_per_value > 1:
        planes = maps[None].permute(0, 3, 1, 2)
        planes = F.interpolate(planes, scale_factor=cells_per_value, mode="bilinear")
        maps = planes[0].permute(1, 2, 0)
    total[both.within(cells)] += maps[both.within(box)]


def window_sums(maps: Tensor, window: int) -> Tensor:
    """The sum over every whole `window` by `window` square of (row, column, channel)."""
    planes = maps[None].permute(0, 3, 1, 2)
    for size in (window, 1), (1, window):
        planes = F.avg_pool2d(planes, size, stride=1, divisor_override=1)
    return planes[0].permute(1, 2, 0)
