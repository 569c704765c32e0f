"""One backbone run over a slide in tiles. Boxes are in cells, unless their name says otherwise."""

import itertools
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from svgpcr.features.backbones import backbone_of, network_of
from svgpcr.features.backbones.backbone import cell_sums
from svgpcr.features.backbones.weights import Weights
from svgpcr.features.engines.engine import log_color
from svgpcr.features.engines.views import from_view, to_view
from svgpcr.features.spec import CELL_PX, COLOR, BackboneSpec
from svgpcr.grid import Box
from svgpcr.slides.prepared import PreparedSlide

TILE_SHARES = {"int8": 1.0, "bfloat16": 0.83, "float16": 0.83, "float32": 0.72}
GPU_TILE_SHARE = 5.0
"""Of a backbone's usual tile. Larger tiles waste less on their halo, but need more memory."""
BATCH_PX = {"cpu": 4 * 256**2, "cuda": 64 * 256**2}
"""Anchored tiles are small, so this much of them is run at a time."""
KEPT_BYTES = 96 * 2**20

Layers = dict[str, Tensor]
"""Each (row, column, channel)."""


@dataclass(frozen=True)
class Viewpoint:
    """How a slide is shown to a network."""

    slide: PreparedSlide
    offset_px: tuple[int, int] = (0, 0)
    """Moves the grid of cells across and down."""
    view: int = 0

    def tissue(self, cells: Box) -> NDArray[np.bool_]:
        return self.slide.has_tissue(self.slide.grid(CELL_PX, *self.offset_px), cells)


class Tiler:
    def __init__(
        self, spec: BackboneSpec, weights: Weights, precision: str, device: torch.device
    ) -> None:
        self.spec = spec
        self._cell_px = CELL_PX // spec.downsample
        self._has_color = any(COLOR in pooling.layers for pooling in spec.poolings)
        names = frozenset(layer.name for layer in spec.layers)
        self._network = network_of(weights, names, precision, device)
        self._unit = max(map(self.cells_per_value, names))
        share = GPU_TILE_SHARE if device.type == "cuda" else TILE_SHARES[precision]
        tile_px = spec.anchored_tile_px or share * backbone_of(weights).tile_px
        self._tile_units = round(tile_px / self._cell_px / self._unit)
        self._batch = max(1, int(BATCH_PX[device.type] / tile_px**2))
        self._kept: OrderedDict[object, Layers] = OrderedDict()
        self._kept_bytes = 0

    def cells_per_value(self, layer: str) -> int:
        return max(1, self.spec.layer(layer).stride_px // self._cell_px)

    def span(self, slide: PreparedSlide, cells: Box) -> Box:
        """The whole values, on the slide, from which those of `cells` are interpolated."""
        units = cells.grown(self._unit // 2).reduced(self._unit) & self._slide_units(slide)
        return units.scaled(self._unit)

    def reads_px(self, seen: Viewpoint, cells: Box) -> list[Box]:
        tiles = self._tiles(seen, cells)
        return [self._box_px(seen, tile) for tile in tiles if _key(seen, tile) not in self._kept]

    def layers(self, seen: Viewpoint, cells: Box, inner: Box) -> Iterator[tuple[Box, Layers]]:
        """The tiles that the tissue among `cells` needs, each with its layers.

        An anchored tile that reaches out of `inner` is kept, as the next block may need it too.
        """
        missing = []
        for tile in self._tiles(seen, cells):
            if kept := self._kept.get(_key(seen, tile)):
                yield tile, kept
            else:
                missing.append(tile)
        if self._batch > 1:
            missing.sort(key=lambda tile: tile.shape)
        for _, group in itertools.groupby(missing, key=lambda tile: tile.shape):
            while batch := list(itertools.islice(group, self._batch)):
                for tile, layers in zip(batch, self._computed(seen, batch), strict=True):
                    if self.spec.anchored_tile_px and tile & inner.grown(-self._unit) != tile:
                        self._keep(_key(seen, tile), layers)
                    yield tile, layers

    def _computed(self, seen: Viewpoint, tiles: Sequence[Box]) -> Iterator[Layers]:
        downsample, halo_px = self.spec.downsample, self.spec.halo_px * self.spec.downsample
        pixels = [seen.slide.pixels(self._box_px(seen, tile)) for tile in tiles]
        images = torch.stack([to_view(each, seen.view) for each in pixels])
        if downsample > 1:
            images = (cell_sums(images, downsample) / downsample**2).round_()
        outputs = self._network(images, self._cell_px)
        for maps in outputs.values() if self.spec.square_root else ():
            maps.clamp_(min=1e-12).sqrt_()  # Roots of exact zeros take a slow path.
        for index, image in enumerate(pixels):
            layers = {name: from_view(maps[index], seen.view) for name, maps in outputs.items()}
            if self._has_color:
                # Every fourth pixel each way is plenty for a cell's colour.
                sample = image[halo_px + 2 : -halo_px : 4, halo_px + 2 : -halo_px : 4]
                layers[COLOR] = log_color(cell_sums(sample, CELL_PX // 4) / 4)
            yield layers

    def _tiles(self, seen: Viewpoint, cells: Box) -> list[Box]:
        span = self.span(seen.slide, cells)
        if span.is_empty:
            return []
        units, reach = span.reduced(self._unit), self._unit // 2
        near = cv2.dilate(seen.tissue(span).view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8))
        needed = near.reshape(units.height, self._unit, units.width, -1).max(axis=(1, 3)) > 0
        if self.spec.anchored_tile_px:
            anchored = _parts_touching(self._slide_units(seen.slide), self._tile_units, units)
            tiles = [tile for tile in anchored if needed[(tile & units).within(units)].any()]
        else:
            parts = units.split(self._tile_units)
            tiles = [part.trimmed(needed[part.within(units)]) for part in parts]
        return [tile.scaled(self._unit) for tile in tiles if not tile.is_empty]

    def _slide_units(self, slide: PreparedSlide) -> Box:
        return slide.scaled.box.reduced(CELL_PX * self._unit)

    def _box_px(self, seen: Viewpoint, tile: Box) -> Box:
        core = tile.scaled(CELL_PX).moved(*seen.offset_px)
        return core.grown(self.spec.halo_px * self.spec.downsample)

    def _keep(self, key: object, layers: Layers) -> None:
        self._kept[key] = {name: maps.clone() for name, maps in layers.items()}
        self._kept_bytes += _size_bytes(layers)
        while self._kept_bytes > KEPT_BYTES:
            self._kept_bytes -= _size_bytes(self._kept.popitem(last=False)[1])


def _parts_touching(whole: Box, largest: int, box: Box) -> Iterator[Box]:
    """Of the fewest near-equal parts of `whole` with no side above `largest`, those under `box`."""

    def spans(length: int, start: int, stop: int) -> list[tuple[int, int]]:
        count = -(-length // largest)
        edges = itertools.pairwise(length * index // count for index in range(count + 1))
        return [(low, high) for low, high in edges if high > start and low < stop]

    rows, columns = (
        spans(whole.height, box.top, box.bottom),
        spans(whole.width, box.left, box.right),
    )
    for (top, bottom), (left, right) in itertools.product(rows, columns):
        yield Box(left, top, right, bottom)


def _key(seen: Viewpoint, tile: Box) -> object:
    return seen.slide.key, seen.offset_px, seen.view, tile


def _size_bytes(layers: Layers) -> int:
    return sum(maps.nbytes for maps in layers.values())
