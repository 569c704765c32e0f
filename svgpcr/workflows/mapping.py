"""Dense prediction: a slide's tissue to class probabilities, block by block."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.raster import rasterize
from svgpcr.cache import Cache, cache_key
from svgpcr.errors import OptionError
from svgpcr.features.extractor import Extractor
from svgpcr.grid import Box, Grid
from svgpcr.maps.classify import Scorer
from svgpcr.maps.identity import Identity
from svgpcr.maps.scratch import disk_zeros
from svgpcr.maps.tissue_map import TissueMap
from svgpcr.options import PredictOptions, RunOptions
from svgpcr.progress import Progress, silent, tracked
from svgpcr.slides.prepared import PreparedSlide
from svgpcr.slides.slide import Slide
from svgpcr.slides.stain import StainSample
from svgpcr.trained.model import TissueModel

SMOOTHING_CELLS = 3
COARSEST_SMOOTHED_STEP_PX = 16
MARGIN_CELLS = 2
"""Mapped beyond a region, so that its edge is interpolated just as in a map of the whole slide."""
LARGEST_BLOCK_CELLS = 1024


class Mapper:
    """Maps slides with a model, and with any `others` on the same features in the same pass."""

    def __init__(
        self,
        model: TissueModel,
        run: RunOptions = RunOptions(),
        cache: Cache | None = None,
        others: Sequence[TissueModel] = (),
    ) -> None:
        self._models = [model, *others]
        self._extractor = Extractor(model.features, run, cache)
        self._scorer = Scorer(self._models, self._extractor.device)

    def map(
        self,
        slide: Slide,
        options: PredictOptions = PredictOptions(),
        region: BaseGeometry | None = None,
        progress: Progress = silent,
    ) -> TissueMap:
        return self.map_all(slide, options, region, progress)[0]

    def map_all(
        self,
        slide: Slide,
        options: PredictOptions = PredictOptions(),
        region: BaseGeometry | None = None,
        progress: Progress = silent,
        stain: StainSample | None = None,
    ) -> list[TissueMap]:
        """A map for each model. `stain` stands in for the slide's own, where it is only a patch."""
        person = options.as_annotator
        habits = [model.reliability_of(person) for model in self._models] if person else []
        identity = Identity.of(slide, region, person)
        extent = identity.extent
        progress("Finding the tissue", 0.0)
        prepared = self._extractor.prepare(slide, stain)
        step_px = self._extractor.spec.step_px(options.overlap)
        grid = prepared.grid(step_px)
        cells = grid.covering(extent.bounds).grown(MARGIN_CELLS)
        cells &= grid.covering(slide.header.bounds)
        near = extent.buffer((MARGIN_CELLS + 0.5) * grid.cell_px)

        side = min(max(1, self._extractor.run.block // step_px), LARGEST_BLOCK_CELLS)
        trimmed = (part.trimmed(_wanted(prepared, grid, part, near)) for part in cells.split(side))
        blocks = [block for block in trimmed if not block.is_empty]
        scores = disk_zeros((*cells.shape, *self._scorer.shape))
        for index, block in enumerate(tracked(blocks, f"Mapping {slide.header.name}", progress)):
            scored = self._cached(prepared, block, step_px, following=blocks[index + 1 : index + 2])
            wanted = _wanted(prepared, grid, block, near)
            scores[block.within(cells)] = scored * wanted[..., None, None]

        maps = [
            TissueMap(
                slide=slide,
                classes=model.classes,
                colors=model.colors,
                model_hash=model.hash,
                region=identity.region,
                tissue=prepared.tissue,
                cell_grid=grid.starting_at(cells),
                probabilities=scores[:, :, index, :-1],
                novel=scores[:, :, index, -1],
                blocks=tuple(block.moved(-cells.left, -cells.top) for block in blocks),
                options=options,
            )
            for index, model in enumerate(self._models)
        ]
        if not person:
            return maps
        return [each.as_annotator(person, habit) for each, habit in zip(maps, habits, strict=True)]

    def _cached(
        self, slide: PreparedSlide, block: Box, step_px: int, following: Sequence[Box]
    ) -> NDArray[np.uint8]:
        """Finished blocks are kept, so that a run which was killed resumes where it stopped."""
        key = cache_key("map", [model.hash for model in self._models], slide.key, block, step_px)
        if stored := self._extractor.cache.get(key):
            return np.frombuffer(stored, np.uint8).reshape(*block.shape, *self._scorer.shape)
        reads = self._extractor.engine.reads
        slide.expect(
            box for part in (block, *following) for box in reads(slide, part.grown(1), step_px)
        )
        scored = self._within_memory(slide, block, step_px)
        self._extractor.cache.put(key, scored.tobytes())
        return scored

    def _within_memory(self, slide: PreparedSlide, block: Box, step_px: int) -> NDArray[np.uint8]:
        """A block that does not fit the GPU's memory is done as four smaller ones."""
        try:
            return self._scored(slide, block, step_px)
        except torch.OutOfMemoryError as error:
            if max(block.shape) <= 16:
                raise OptionError("The GPU has no free memory. Use --device cpu.") from error
        scored = np.empty((*block.shape, *self._scorer.shape), np.uint8)
        for part in block.split((max(block.shape) + 1) // 2):
            scored[part.within(block)] = self._within_memory(slide, part, step_px)
        return scored

    @torch.no_grad()
    def _scored(self, slide: PreparedSlide, block: Box, step_px: int) -> NDArray[np.uint8]:
        smoothing = SMOOTHING_CELLS if step_px <= COARSEST_SMOOTHED_STEP_PX else 1
        around = block.grown(smoothing // 2)
        tissue = torch.from_numpy(slide.has_tissue(slide.grid(step_px), around)).to(slide.device)
        features = self._extractor.engine.dense(slide, around, step_px, self._scorer.projection)
        return self._scorer(features, tissue, smoothing).cpu().numpy()


def _wanted(slide: PreparedSlide, grid: Grid, cells: Box, near: BaseGeometry) -> NDArray[np.bool_]:
    """(row, column): the tissue among `cells` that is in or near the region."""
    inside = rasterize([near], grid, cells) > 0
    return inside & slide.has_tissue(grid, cells) if inside.any() else inside
