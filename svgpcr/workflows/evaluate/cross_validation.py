"""Trains methods on part of a study, and counts how they do on the rest."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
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
from svgpcr.maps.areas import in_mm2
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
from svgpcr.workflows.evaluate.held_out import Comparison, HeldOut
from svgpcr.workflows.evaluate.metrics import Cells, Overlaps, joined
from svgpcr.workflows.evaluate.patients import patients_of
from svgpcr.workflows.evaluate.splits import drawn_area, only
from svgpcr.workflows.mapping import Mapper
from svgpcr.workflows.train import fit_model

SQUARE_UM = 200.0
ENOUGH_PATIENTS = 8
"""With this many to score, intervals resample patients. With fewer, squares of tissue."""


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
    scored: Collection[str] = ()
    """The annotators who are scored against."""
    saved_spec: FeatureSpec | None = None
    """That of a saved model, in place of one that is fitted to the study."""

    @cached_property
    def patient_of(self) -> dict[str, int]:
        """A number for each slide's patient."""
        return {name: at for at, names in enumerate(patients_of(self.survey)) for name in names}

    @cached_property
    def resamples_patients(self) -> bool:
        slides = only(self.survey, self.scored).slides
        return len({self.patient_of[slide.name] for slide in slides}) >= ENOUGH_PATIENTS

    @cached_property
    def spec(self) -> FeatureSpec:
        slides = [one.slide for one in self.survey.slides]
        return self.saved_spec or feature_spec(slides, self.options, self.run)

    def gap_px(self, slide: SlideSurvey) -> float:
        scale = self.spec.mpp / slide.slide.header.mpp
        return (self.spec.reach_px + 2 * CELL_PX) * scale

    def within(self, stage: str) -> "CrossValidation":
        """The same, with `stage` in front of every stage that it reports."""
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
            plain = to_array(Head(model).balanced(torch.from_numpy(sample.data.features)))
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

    def held_out(
        self, tests: Sequence[Survey], trained: Sequence[Mapping[str, Trained]]
    ) -> dict[str, HeldOut]:
        """What each method did in all folds together, given each fold's test set and models."""
        cells, compared = [], defaultdict(list)
        for number, (test, models) in enumerate(zip(tests, trained, strict=True), 1):
            part = self.within(f"Scoring fold {number} of {len(tests)}")
            cells.append(part.cells(test, models))
            for name, comparison in part.comparisons(test, models):
                compared[name].append(comparison)
        return {
            name: HeldOut(joined([fold[name] for fold in cells]), compared[name])
            for name in trained[0]
        }

    def comparisons(
        self, test: Survey, trained: Mapping[str, Trained]
    ) -> Iterator[tuple[str, Comparison]]:
        """Each method's dense map against every drawing in `test`."""
        mapper, n_classes = self.mapper(trained.values()), len(self.survey.classes)
        for slide in test.slides:
            plain = self.maps(mapper, slide)
            tissue_mm2 = in_mm2(plain[0].tissue.area_px, plain[0].mpp)
            for person, shapes in slide.drawn.items():
                drawn = plain[0].areas_within(shapely.union_all(list(shapes.values())))
                coverage = drawn.tissue_mm2 / tissue_mm2 if tissue_mm2 else 0.0
                pairs = zip(trained.values(), plain, strict=True)
                imitated = [each.drawn_by(person, its_map) for each, its_map in pairs]
                counted = self.compare(slide, person, [*imitated, *plain])
                where = slide.name, slide.patient, person
                for name, theirs, own in zip(trained, counted, counted[len(plain) :], strict=False):
                    yield name, Comparison(*where, theirs, own.confusion(n_classes), coverage)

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
        if self.resamples_patients:
            return np.full(len(base_xy), self.patient_of[slide.name], np.int64)
        side_px = SQUARE_UM / slide.slide.header.mpp
        columns, rows = (base_xy // side_px).astype(np.int64).T
        index = [each.name for each in self.survey.slides].index(slide.name)
        return np.asarray((index << 40) + (rows << 20) + columns)
