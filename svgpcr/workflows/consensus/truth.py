"""The likeliest class of all that was drawn on a slide, given the tissue and everyone's votes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import cv2
import numpy as np
import shapely
import torch
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.layers import layer_document
from svgpcr.annotations.vectorize.trace import Traced, trace
from svgpcr.cache import Cache
from svgpcr.grid import Box, Grid
from svgpcr.maps.identity import CONSENSUS, Identity
from svgpcr.maps.scratch import disk_zeros
from svgpcr.maps.tissue_map import TissueMap, as_bytes
from svgpcr.maps.verdict import Evidence, Verdict, judge
from svgpcr.options import PredictOptions, RunOptions
from svgpcr.progress import Progress, silent, tracked
from svgpcr.sampling.votes import as_votes
from svgpcr.study.survey import SlideSurvey, Survey
from svgpcr.trained.model import TissueModel
from svgpcr.trained.posterior import StudyPosterior
from svgpcr.workflows.consensus.drawings import Drawings
from svgpcr.workflows.mapping import Mapper

TILE_CELLS = 256
ORIGIN = Box(0, 0, 0, 0)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ConsensusMap(TissueMap):
    """It spans its whole slide, and is empty where nobody drew."""

    drawn: BaseGeometry

    labels_per_cell: ClassVar[int] = 1
    title: ClassVar[str] = "SVGPCR consensus"
    blank: ClassVar[str] = "not drawn"

    @property
    def identity(self) -> Identity:
        return Identity(self.slide, kind=CONSENSUS)

    @cached_property
    def traced(self) -> Traced:
        """The labels are grown by a cell and cut back, so the outer border is just as drawn."""
        grown = disk_zeros(self.labels.shape)
        for block in self.blocks:
            inner, outer = (block.grown(margin) & self._cells for margin in (1, 2))
            labels = self.labels[outer.within(ORIGIN)]
            filled = np.where(labels, labels, cv2.dilate(labels, np.ones((3, 3), np.uint8)))
            grown[inner.within(ORIGIN)] = filled[inner.within(outer)]
        return trace(grown, self.grid, clip=self.drawn)

    @property
    def _verdict(self) -> Verdict:
        """It rests on drawings, and so needs no comparison with the training slides."""
        return replace(judge(Evidence(self.areas, self.header.mpp_doubt)), is_compared=True)

    def _labels(self, block: Box) -> NDArray[np.uint8]:
        chances = self.probabilities[block.within(ORIGIN)]
        return np.where(chances.any(axis=2), chances.argmax(axis=2) + 1, 0).astype(np.uint8)


class Truth:
    """Infers a study's slides one by one. Each vote counts by its annotator's reliability."""

    def __init__(
        self,
        model: TissueModel,
        survey: Survey,
        run: RunOptions = RunOptions(),
        cache: Cache | None = None,
    ) -> None:
        self.model, self._people = model, survey.annotators
        self.slides = {one.name: one for one in survey.slides if self._usable_shapes(one)}
        """Those on which someone drew one of the model's classes."""
        self._mapper = Mapper(model, run, cache)
        self._posterior = StudyPosterior(model, survey.annotators, survey.experts)

    def map(self, slide_name: str, progress: Progress = silent) -> ConsensusMap:
        surveyed, classes = self.slides[slide_name], self.model.classes
        drawn = shapely.union_all(self._usable_shapes(surveyed))
        mapped = self._mapper.map(surveyed.slide, region=drawn, progress=progress)
        grid = Grid(mapped.grid.cell_px)
        whole = grid.covering(mapped.header.bounds)
        drawings = Drawings(surveyed.drawn, self._people, classes, grid)
        tiles = drawings.tiles(whole, TILE_CELLS)
        probabilities = disk_zeros((*whole.shape, len(classes)))
        for tile in tracked(tiles, f"Weighing the votes on {mapped.header.name}", progress):
            for cells, people, said in drawings.pieces(tile):
                voted = said.any(axis=0)
                votes = as_votes(said[:, voted].T, len(classes))
                votes = replace(
                    votes, annotator=people[votes.annotator], n_annotators=len(self._people)
                )
                truth = self._posterior(_classified(mapped, grid, cells)[voted], votes)
                probabilities[cells.within(ORIGIN)][voted] = as_bytes(torch.from_numpy(truth))
        return ConsensusMap(
            slide=surveyed.slide,
            classes=classes,
            colors=mapped.colors,
            model_hash=mapped.model_hash,
            region=None,
            tissue=replace(mapped.tissue, ink_px=0),
            cell_grid=grid,
            probabilities=probabilities,
            novel=np.broadcast_to(np.uint8(0), whole.shape),
            blocks=tuple(tiles),
            options=PredictOptions(probabilities=True),
            drawn=drawn,
        )

    def _usable_shapes(self, surveyed: SlideSurvey) -> list[BaseGeometry]:
        classes = self.model.classes
        return [by[name] for by in surveyed.drawn.values() for name in by if name in classes]


def consensus_document(
    model: TissueModel,
    survey: Survey,
    slide_name: str,
    run: RunOptions = RunOptions(),
    cache: Cache | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """A layer over all that anyone drew on a slide, which is empty if nobody did."""
    truth = Truth(model, survey, run, cache)
    if slide_name in truth.slides:
        return truth.map(slide_name, progress).document()
    areas_mm2 = dict.fromkeys(model.classes, 0.0)
    attributes = {"kind": CONSENSUS, "model": model.hash, "region": None, "areas_mm2": areas_mm2}
    return layer_document(ConsensusMap.title, {}, model.colors, attributes)


def _classified(mapped: TissueMap, grid: Grid, cells: Box) -> NDArray[np.float32]:
    """(row, column, class): the map, interpolated to `cells` of its labels' size.

    It is 0 on glass and on novel tissue, of which the classifier knows nothing.
    """
    scale = mapped.labels_per_cell
    around = cells.reduced(scale).grown(1)
    held = Box(0, 0, *mapped.novel.shape[::-1])
    held = Grid(scale * grid.cell_px).covering(mapped.cell_grid.bounds(held))
    coarse = np.zeros((*around.shape, len(mapped.classes)), np.float32)
    if not (both := around & held).is_empty:
        is_known = mapped.novel[both.within(held)] == 0
        coarse[both.within(around)] = mapped.probabilities[both.within(held)] * is_known[..., None]
    planes = [cv2.resize(one, None, fx=scale, fy=scale) for one in np.moveaxis(coarse, 2, 0)]
    return np.stack(planes, axis=2, dtype=np.float32)[cells.within(around.scaled(scale))]
