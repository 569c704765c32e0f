"""A slide's projected features, computed as they are asked for and kept in memory."""

import itertools
from collections import OrderedDict
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from svgpcr.features.extractor import Extractor
from svgpcr.features.pca import Projection
from svgpcr.grid import Box
from svgpcr.options import PredictOptions
from svgpcr.slides.slide import Slide

TILE_CELLS = 16
MOST_TILES = 6000
"""About 25 mm² of the default recipe, in 400 MB. Those used longest ago go first."""


class FeatureStore:
    """Cells are those of `grid`, which is that of a map at the default overlap."""

    def __init__(self, extractor: Extractor, slide: Slide, projection: Projection) -> None:
        self.slide = extractor.prepare(slide)
        self.step_px = extractor.spec.step_px(PredictOptions.overlap)
        self.grid = self.slide.grid(self.step_px)
        self._extractor, self._projection = extractor, projection.to(extractor.device)
        self._tiles: OrderedDict[Box, Tensor] = OrderedDict()

    def within(self, cells: Box) -> Tensor:
        """(row, column, component), on the CPU. It has no meaning off the tissue."""
        features = torch.zeros(*cells.shape, len(self._projection.shift))
        for tile, found in self._described(
            cells.reduced(TILE_CELLS).scaled(TILE_CELLS).tiles(TILE_CELLS)
        ):
            both = tile & cells
            features[both.within(cells)] = found[both.within(tile)]
        return features

    def at(self, cell_xy: NDArray[np.int64]) -> Tensor:
        """(cell, component), for scattered cells."""
        corners, within = np.divmod(cell_xy, TILE_CELLS)
        tiles = [Box(x, y, x + 1, y + 1).scaled(TILE_CELLS) for x, y in corners.tolist()]
        found, features = (
            dict(self._described(tiles)),
            torch.zeros(len(tiles), len(self._projection.shift)),
        )
        for index, (tile, (x, y)) in enumerate(zip(tiles, within, strict=True)):
            features[index] = found[tile][y, x]
        return features

    @torch.no_grad()
    def _described(self, tiles: Iterable[Box]) -> list[tuple[Box, Tensor]]:
        """Those of `tiles` that hold tissue, with their features."""
        wanted = [
            tile
            for tile in dict.fromkeys(tiles)
            if tile in self._tiles or self.slide.has_tissue(self.grid, tile).any()
        ]
        side = max(1, self._extractor.block_px // self.step_px // TILE_CELLS)
        for area in _areas([tile for tile in wanted if tile not in self._tiles]):
            for part in area.reduced(TILE_CELLS).split(side):
                self._describe(part.scaled(TILE_CELLS))
        for tile in wanted:
            self._tiles.move_to_end(tile)
        found = [(tile, self._tiles[tile]) for tile in wanted]
        while len(self._tiles) > MOST_TILES:
            self._tiles.popitem(last=False)
        return found

    def _describe(self, cells: Box) -> None:
        engine = self._extractor.engine
        self.slide.expect(engine.reads(self.slide, cells, self.step_px))
        features = engine.dense(self.slide, cells, self.step_px, self._projection)
        for tile in cells.tiles(TILE_CELLS):
            self._tiles[tile] = features[tile.within(cells)].to("cpu", torch.float16, copy=True)


def _areas(tiles: list[Box]) -> Iterator[Box]:
    """A few boxes that hold all `tiles`.

    A network reads a margin around each box, so two are joined where that costs less.
    """

    def cost(box: Box) -> int:
        return int(np.prod(box.grown(TILE_CELLS).shape))

    def joined(boxes: Iterable[Box]) -> Iterator[Box]:
        done: list[Box] = []
        for box in boxes:
            for index, other in enumerate(done):
                left, top = min(box.left, other.left), min(box.top, other.top)
                both = Box(left, top, max(box.right, other.right), max(box.bottom, other.bottom))
                if cost(both) < cost(box) + cost(other):
                    done[index] = both
                    break
            else:
                done.append(box)
        return iter(done)

    rows = itertools.groupby(
        sorted(tiles, key=lambda tile: (tile.top, tile.left)), lambda tile: tile.top
    )
    return joined(run for _, row in rows for run in joined(row))
