"""Trains methods on part of a study, and counts how they do on the rest."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
import torch
from numpy.typing import NDArray

from svgpcr.annotations.geometry import polygons_of
from svgpcr.annotations.raster import rasterize
from svgpcr.cache import Cache
from svgpcr.features.extractor import feature_spec
from svgpcr.features.spec import CELL_PX, FeatureSpec
from svgpcr.grid import Box
from svgpcr.maps.tissue_map import TissueMap
from svgpcr.model.interface import to_array
from svgpcr.model.methods import needs_views
from svgpcr.model.votes import Floats, Indices
from svgpcr.options import RunOptions, TrainOptions
from svgpcr.progress import Progress
from svgpcr.sampling.cells import CellSample, sample_cells
from svgpcr.study.survey import SlideSurvey, Survey
from svgpcr.trained.head import Head
from svgpcr.trained.model import TissueModel
from svgpcr.workflows.evaluate.metrics import Cells, Overlaps, joined
from svgpcr.workflows.evaluate.splits import drawn_area
from svgpcr.workflows.mapping import Mapper
from svgpcr.workflows.train import fit_model

SQUARE_UM = 200.0
ENOUGH_SLIDES = 8
"""With this many slides to score, intervals resample slides. With fewer, squares of tissue."""


@dataclass(frozen=True)
class Trained:
    model: TissueModel
    reliability: Mapping[str, Floats]
    """(said, true) for each person whose habits are to be imitated."""

    def habit_of(self, person: str) -> Floats:
        """Someone whom the method never met is taken to be faultless."""
        return self.reliability.get(person, np.eye(len(self.model.classes)))

    def drawn_by(self, person: str, plain: TissueMap) -> TissueMap:
        known = person in self.reliability
        return plain.as_annotator(person, self.habit_of(person).astype(float)) if known else plain


@dataclass(frozen=True)
class CrossValidation:
    """What all folds and methods share. Features come from the cache after their first use."""

    survey: Survey
    options: TrainOptions
    run: RunOptions
    cache: Cache
    progress: Progress
    resamples_slides: bool = False

    @cached_property
    def spec(self) -> FeatureSpec:
        return feature_spec([one.slide for one in self.survey.slides], self.options, self.run)

    def gap_px(self, slide: SlideSurvey) -> float:
        scale = self.spec.mpp / slide.slide.header.mpp
        return (self.spec.reach_px + 2 * CELL_PX) * scale

    def within(self, stage: str) -> "CrossValidation":
        """The same validation, with `stage` in front of every stage that it reports."""
        return replace(self, progress=lambda step, done: self.progress(f"{stage}: {step}", done))

    def sample(self, train: Survey, methods: Sequence[str]) -> CellSample:
        """One training set that serves all of `methods`."""
        options = replace(self.options, method=max(methods, key=needs_views))
        return sample_cells(train, options, self.run, self.cache, self.progress, spec=self.spec)

    def fit(self, train: Survey, sample: CellSample, method: str) -> Trained:
        if not needs_views(method):
            sample = replace(sample, data=replace(sample.data, views=None))
        options = replace(self.options, method=method)
        model, fit = fit_model(train, sample, options, self.run, self.within(method).progress)
        return Trained(model, dict(zip(train.annotators, fit.reliability, strict=True)))

    def cells(self, test: Survey, trained: Mapping[str, Trained]) -> dict[str, Cells]:
        """Each method's probabilities for the votes on a sample of `test`."""
        options = replace(self.options, method="svgpcr")
        samples: dict[int, CellSample] = {}
        scored = {}
        for name, each in trained.items():
            model = each.model
            if id(model.projection) not in samples:
                samples[id(model.projection)] = sample_cells(
                    test, options, self.run, self.cache, self.progress, self.spec, model.projection
                )
            sample = samples[id(model.projection)]
            votes = sample.data.votes
            plain = to_array(Head(model).probabilities(torch.from_numpy(sample.data.features)))
            said = plain[votes.item]
            unit = np.zeros(votes.n_items, np.int64)
            for index, person in enumerate(test.annotators):
                said[votes.annotator == index] @= each.habit_of(person).T
            for index, slide in enumerate(test.slides):
                here = sample.slide == index
                unit[here] = self._units(slide, sample.base_xy[here])
            weight = sample.data.weight[votes.item].astype(float)
            scored[name] = Cells(unit[votes.item], votes.label, said, weight)
        return scored

    def mapper(self, trained: Collection[Trained]) -> Mapper:
        first, *others = (each.model for each in trained)
        return Mapper(first, self.run, self.cache, others)

    def maps(self, mapper: Mapper, slide: SlideSurvey) -> list[TissueMap]:
        """Each model's map of the tissue that is drawn on, from one pass of the network."""
        region = shapely.union_all(shapely.envelope(polygons_of(drawn_area(slide))))
        return mapper.map_all(slide.slide, region=region, progress=self.progress)

    def overlaps(self, test: Survey, trained: Mapping[str, Trained]) -> dict[str, Overlaps]:
        """Each method's dense map against every drawing in `test`."""
        mapper = self.mapper(trained.values())
        found: dict[str, list[Overlaps]] = {name: [] for name in trained}
        for slide in test.slides:
            plain = dict(zip(trained, self.maps(mapper, slide), strict=True))
            for person in slide.drawn:
                maps = [each.drawn_by(person, plain[name]) for name, each in trained.items()]
                for name, counted in zip(trained, self.compare(slide, person, maps), strict=True):
                    found[name].append(counted)
        return {name: joined(parts) for name, parts in found.items()}

    def compare(self, slide: SlideSurvey, person: str, maps: Sequence[TissueMap]) -> list[Overlaps]:
        """Counts, square by square, what each of `maps` shows wherever `person` drew."""
        grid, mpp, n_classes = maps[0].grid, maps[0].mpp, len(self.survey.classes)
        shapes = [slide.drawn[person].get(name, shapely.Polygon()) for name in self.survey.classes]
        whole = Box(0, 0, *maps[0].labels.shape[::-1])
        side = round(SQUARE_UM / mpp / grid.cell_px)
        spans = (
            grid.covering(part.bounds) & whole
            for part in shapely.get_parts(list(slide.drawn[person].values()))
        )
        corners = sorted(
            {(tile.left // side, tile.top // side) for span in spans for tile in span.tiles(side)}
        )
        squares = [Box(x, y, x + 1, y + 1).scaled(side) & whole for x, y in corners]
        unit = self._units(slide, grid.to_base((np.array(corners) + 0.5) * side))

        counts = np.zeros((len(maps), len(squares), n_classes + 1, n_classes + 1))
        for index, square in enumerate(squares):
            drawn = rasterize(shapes, grid, square)
            for tally, tissue_map in zip(counts[:, index], maps, strict=True):
                # No tissue (0) wraps round, and so joins unclassified tissue past the last class.
                mapped = np.minimum(tissue_map.labels[square.within(whole)] - 1, n_classes)
                pairs = np.ravel_multi_index((drawn, mapped), tally.shape)
                tally.flat = np.bincount(pairs.ravel(), minlength=tally.size)
        areas_um2 = counts[:, :, 1:] * (grid.cell_px * mpp) ** 2
        return [Overlaps.of(unit, area_um2) for area_um2 in areas_um2]

    def _units(self, slide: SlideSurvey, base_xy: NDArray[np.float64]) -> Indices:
        """A number for the stretch of tissue that each point is resampled with."""
        side_px = SQUARE_UM / slide.slide.header.mpp
        columns, rows = (base_xy // side_px).astype(np.int64).T * (not self.resamples_slides)
        index = [each.name for each in self.survey.slides].index(slide.name)
        return np.asarray((index << 40) + (rows << 20) + columns)
