"""Dense prediction: a slide's tissue to class probabilities, block by block."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.numpy
import shapely
import torch
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry
from torch import Tensor

from svgpcr.annotations.raster import rasterize
from svgpcr.errors import OptionError
from svgpcr.features.cache import Cache, cache_key
from svgpcr.features.extractor import Extractor
from svgpcr.features.projection import Projection
from svgpcr.features.shared import window_sums
from svgpcr.grid import Box, Grid
from svgpcr.model.methods import restore
from svgpcr.model_file import TissueModel
from svgpcr.options import PredictOptions, RunOptions
from svgpcr.progress import Progress, silent, tracked
from svgpcr.slides.prepared import PreparedSlide
from svgpcr.slides.slide import Slide
from svgpcr.slides.stain import StainSample
from svgpcr.workflows.tissue_map import TissueMap, as_bytes, sparse_zeros

SMOOTHING_CELLS = 3
MARGIN_CELLS = 2
"""Mapped beyond a region, so that its edge is interpolated just as in a map of the whole slide."""
LARGEST_BLOCK_CELLS = 1024
ROWS_AT_ONCE = {"cpu": 4096, "cuda": 2**19}


@dataclass(frozen=True)
class _Block:
    cells: Box
    wanted: NDArray[np.bool_]
    """(row, column): tissue in or near the region."""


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
        if any(other.features != model.features for other in others):
            raise OptionError("Models that are mapped together must share their features.")
        self._extractor = Extractor(model.features, run, cache)
        device = self._extractor.device
        self._classifiers = [restore(each.method, each.classifier, device) for each in self._models]
        self._familiarities = [each.familiarity.to(device) for each in self._models]
        self._class_weights = [
            torch.tensor(each.class_weights, device=device) for each in self._models
        ]
        distinct = {id(each.projection): each.projection for each in self._models}
        self._projection = Projection(
            torch.cat([each.matrix for each in distinct.values()], dim=1),
            torch.cat([each.shift for each in distinct.values()]),
        ).to(device)
        self._parts = [list(distinct).index(id(each.projection)) for each in self._models]

    def map(
        self,
        slide: Slide,
        options: PredictOptions = PredictOptions(),
        region: BaseGeometry | None = None,
        progress: Progress = silent,
        stain: StainSample | None = None,
    ) -> TissueMap:
        """`stain` stands in for the slide's own, where it is a patch of a larger slide."""
        return self.map_all(slide, options, region, progress, stain)[0]

    def map_all(
        self,
        slide: Slide,
        options: PredictOptions = PredictOptions(),
        region: BaseGeometry | None = None,
        progress: Progress = silent,
        stain: StainSample | None = None,
    ) -> list[TissueMap]:
        """A map for each model."""
        person = options.as_annotator
        habits = [model.reliability_of(person) for model in self._models] if person else []
        extent = _extent(slide, region)
        progress("Finding the tissue", 0.0)
        prepared = self._extractor.prepare(slide, stain)
        step_px = self._extractor.spec.step_px(options.overlap)
        grid = prepared.grid(step_px)
        cells = grid.covering(extent.bounds).grown(MARGIN_CELLS) & grid.covering(
            slide.header.bounds
        )
        near = None if region is None else extent.buffer((MARGIN_CELLS + 0.5) * grid.cell_px)
        planes = [sparse_zeros((*cells.shape, len(each.classes) + 1)) for each in self._models]
        side = min(max(1, self._extractor.run.block // step_px), LARGEST_BLOCK_CELLS)
        parts = [_wanted(prepared, grid, part, near).cells for part in cells.split(side)]
        parts = [part for part in parts if not part.is_empty]
        for index, part in enumerate(tracked(parts, f"Mapping {slide.header.name}", progress)):
            block = _wanted(prepared, grid, part, near)
            results = self._cached(prepared, part, step_px, upcoming=parts[index : index + 2])
            for whole, result in zip(planes, results, strict=True):
                whole[part.within(cells)] = result * block.wanted[..., None]
        maps = [
            TissueMap(
                slide=slide,
                run=self._extractor.run,
                classes=model.classes,
                colors=model.colors,
                model_hash=model.hash,
                region=None if region is None else extent,
                tissue=prepared.tissue,
                cell_grid=grid.starting_at(cells),
                probabilities=whole[..., :-1],
                unfamiliar=whole[..., -1],
                blocks=tuple(part.moved(-cells.left, -cells.top) for part in parts),
            )
            for model, whole in zip(self._models, planes, strict=True)
        ]
        if person:
            return [
                each.as_annotator(person, habit) for each, habit in zip(maps, habits, strict=True)
            ]
        return maps

    def _cached(
        self, slide: PreparedSlide, cells: Box, step_px: int, upcoming: Sequence[Box]
    ) -> list[NDArray[np.uint8]]:
        """Finished blocks are kept, so that a run which was killed resumes where it stopped."""
        key = cache_key("map", [each.hash for each in self._models], slide.key, cells, step_px)
        if stored := self._extractor.cache.get(key):
            loaded = safetensors.numpy.load(stored)
            return [loaded[str(index)] for index in range(len(loaded))]
        engine = self._extractor.engine
        margin = SMOOTHING_CELLS // 2
        slide.expect(
            box for part in upcoming for box in engine.reads(slide, part.grown(margin), step_px)
        )
        results = self._in_parts(slide, cells, step_px)
        named = {str(index): result for index, result in enumerate(results)}
        self._extractor.cache.put(key, safetensors.numpy.save(named))
        return results

    def _in_parts(self, slide: PreparedSlide, cells: Box, step_px: int) -> list[NDArray[np.uint8]]:
        """A block that does not fit the GPU's memory is done as four smaller ones."""
        try:
            return self._classified(slide, cells, step_px)
        except torch.OutOfMemoryError as error:
            if max(cells.shape) <= 16:
                raise OptionError("The GPU has no free memory. Use --device cpu.") from error
        results = [
            np.zeros((*cells.shape, len(each.classes) + 1), np.uint8) for each in self._models
        ]
        for part in cells.split((max(cells.shape) + 1) // 2):
            for whole, result in zip(results, self._in_parts(slide, part, step_px), strict=True):
                whole[part.within(cells)] = result
        return results

    @torch.no_grad()
    def _classified(
        self, slide: PreparedSlide, cells: Box, step_px: int
    ) -> list[NDArray[np.uint8]]:
        """For each model (row, column, class + 1): probabilities, then 1 where it is unfamiliar."""
        smoothing = SMOOTHING_CELLS if step_px <= 16 else 1
        around = cells.grown(smoothing // 2)
        tissue = torch.from_numpy(slide.has_tissue(slide.grid(step_px), around)).to(slide.device)
        features = self._extractor.engine.dense(slide, around, step_px, self._projection)
        count = window_sums(tissue[..., None].float(), smoothing).clamp(min=1)
        results = []
        for index, model in enumerate(self._models):
            own = features.chunk(max(self._parts) + 1, dim=2)[self._parts[index]].flatten(0, 1)
            scores = own.new_zeros(len(own), len(model.classes) + 1)
            for rows in tissue.flatten().nonzero()[:, 0].split(ROWS_AT_ONCE[slide.device.type]):
                scores[rows] = self._scores(index, own[rows])
            smooth = window_sums(scores.unflatten(0, around.shape), smoothing) / count
            planes = smooth.cpu().numpy()
            results.append(np.dstack([as_bytes(planes[..., :-1]), planes[..., -1] > 1]))
        return results

    def _scores(self, model: int, features: Tensor) -> Tensor:
        chances = self._classifiers[model].probabilities(features) * self._class_weights[model]
        distance = self._familiarities[model].distance(features)
        return torch.column_stack([chances / chances.sum(dim=1, keepdim=True), distance])


def _extent(slide: Slide, region: BaseGeometry | None) -> BaseGeometry:
    header = slide.header
    whole = shapely.box(*header.bounds)
    extent = whole if region is None else whole & region
    if not extent.area:
        raise OptionError(
            f"The region lies outside {header.name}, which is {header.width_px} by "
            f"{header.height_px} pixels. Give it in base pixels."
        )
    return extent


def _wanted(slide: PreparedSlide, grid: Grid, cells: Box, near: BaseGeometry | None) -> _Block:
    """`cells`, trimmed to the tissue among them that is to be mapped."""
    wanted = np.ones(cells.shape, bool) if near is None else rasterize([near], grid, cells) > 0
    if wanted.any():
        wanted &= slide.has_tissue(grid, cells)
    trimmed = cells.trimmed(wanted)
    return _Block(trimmed, wanted[trimmed.within(cells)])
