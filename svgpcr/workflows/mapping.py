"""Dense prediction: a slide's tissue to class probabilities, block by block."""

import math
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
from svgpcr.maps.comparison import compare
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

Mask = NDArray[np.bool_]
Scored = tuple[NDArray[np.uint8], NDArray[np.float32]]
"""What a `Scorer` gives for a block."""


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
        if any(model.corrections for model in self._models):
            self._scorer = Scorer(self._models, self._extractor.device, slide)
        progress("Finding the tissue", 0.0)
        prepared = self._extractor.prepare(slide, stain)
        step_px = self._extractor.spec.step_px(options.overlap)
        grid = prepared.grid(step_px)
        cells = grid.covering(extent.bounds).grown(MARGIN_CELLS)
        cells &= grid.covering(slide.header.bounds)
        near = extent.buffer((MARGIN_CELLS + 0.5) * grid.cell_px)

        side = min(max(1, self._extractor.block_px // step_px), LARGEST_BLOCK_CELLS)
        trimmed = (part.trimmed(_wanted(prepared, grid, part, near)) for part in cells.split(side))
        blocks = [block for block in trimmed if not block.is_empty]
        scores = disk_zeros((*cells.shape, *self._scorer.shape))
        tallies = np.zeros((len(self._models), 2 + len(self._models[0].projection.shift)))
        for index, block in enumerate(tracked(blocks, f"Mapping {slide.header.name}", progress)):
            wanted = _wanted(prepared, grid, block, near)
            scored, tally = self._cached(
                prepared, block, wanted, step_px, following=blocks[index + 1 : index + 2]
            )
            scores[block.within(cells)] = scored * wanted[..., None, None]
            tallies += tally

        cell_mm2 = (grid.cell_px * slide.header.mpp / 1000) ** 2
        comparisons = [
            compare(model, tally * cell_mm2, identity, self._extractor)
            for model, tally in zip(self._models, tallies, strict=True)
        ]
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
                comparison=comparisons[index],
            ).following(model.corrections_on(slide))
            for index, model in enumerate(self._models)
        ]
        if not person:
            return maps
        return [each.as_annotator(person, habit) for each, habit in zip(maps, habits, strict=True)]

    def _cached(
        self, slide: PreparedSlide, block: Box, wanted: Mask, step_px: int, following: Sequence[Box]
    ) -> Scored:
        """Finished blocks are kept, so that a run which was killed resumes where it stopped."""
        hashes, which = [model.hash for model in self._models], np.packbits(wanted).tobytes()
        key = cache_key("map", hashes, slide.key, block, which, step_px)
        if stored := self._extractor.cache.get(key):
            shape = (*block.shape, *self._scorer.shape)
            scored = np.frombuffer(stored, np.uint8, math.prod(shape)).reshape(shape)
            return scored, np.frombuffer(stored[scored.size :], np.float32).reshape(len(hashes), -1)
        reads = self._extractor.engine.reads
        slide.expect(
            box for part in (block, *following) for box in reads(slide, part.grown(1), step_px)
        )
        scored, tally = self._within_memory(slide, block, wanted, step_px)
        self._extractor.cache.put(key, scored.tobytes() + tally.tobytes())
        return scored, tally

    def _within_memory(
        self, slide: PreparedSlide, block: Box, wanted: Mask, step_px: int
    ) -> Scored:
        """A block that does not fit the GPU's memory is done as four smaller ones."""
        try:
            return self._scored(slide, block, wanted, step_px)
        except torch.OutOfMemoryError as error:
            if max(block.shape) <= 16:
                raise OptionError("The GPU has no free memory. Use --device cpu.") from error
        scored, tallies = np.empty((*block.shape, *self._scorer.shape), np.uint8), []
        for part in block.split((max(block.shape) + 1) // 2):
            at = part.within(block)
            scored[at], tally = self._within_memory(slide, part, wanted[at], step_px)
            tallies.append(tally)
        return scored, np.sum(tallies, axis=0)

    @torch.no_grad()
    def _scored(self, slide: PreparedSlide, block: Box, wanted: Mask, step_px: int) -> Scored:
        smoothing = smoothing_at(step_px)
        around = block.grown(smoothing // 2)
        tissue = torch.from_numpy(slide.has_tissue(slide.grid(step_px), around)).to(slide.device)
        features = self._extractor.engine.dense(slide, around, step_px, self._scorer.projection)
        counted = torch.from_numpy(wanted).to(slide.device)
        scored, tally = self._scorer(features, tissue, counted, smoothing)
        return scored.cpu().numpy(), tally.float().cpu().numpy()


def smoothing_at(step_px: int) -> int:
    """The side, in cells, of the square over which probabilities are averaged."""
    return SMOOTHING_CELLS if step_px <= COARSEST_SMOOTHED_STEP_PX else 1


def _wanted(slide: PreparedSlide, grid: Grid, cells: Box, near: BaseGeometry) -> Mask:
    """(row, column): the tissue among `cells` that is in or near the region."""
    inside = rasterize([near], grid, cells) > 0
    return inside & slide.has_tissue(grid, cells) if inside.any() else inside
