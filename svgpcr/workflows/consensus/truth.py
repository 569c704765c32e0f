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
from svgpcr.maps.tissue_map import LABELS_PER_CELL, TissueMap, as_bytes
from svgpcr.maps.verdict import Evidence, Verdict, judge
from svgpcr.options import PredictOptions, RunOptions
from svgpcr.progress import Progress, silent, tracked
from svgpcr.sampling.votes import as_votes
from svgpcr.study.survey import SlideSurvey, Survey
from svgpcr.trained.model import TissueModel
from svgpcr.trained.posterior import StudyPosterior
from svgpcr.workflows.consensus.drawings import Drawings
from svgpcr.workflows.mapping import Mapper

TILE_LABELS = 512
ORIGIN = Box(0, 0, 0, 0)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ConsensusMap(TissueMap):
    """It spans its whole slide, and is empty where nobody drew.

    Its grids are twice as fine as a predicted map's, since people draw finer borders.
    """

    drawn: BaseGeometry
    inferred: NDArray[np.uint8]

    title: ClassVar[str] = "SVGPCR consensus"
    blank: ClassVar[str] = "not drawn"

    @property
    def identity(self) -> Identity:
        return Identity(self.slide, kind=CONSENSUS)

    @cached_property
    def labels(self) -> NDArray[np.uint8]:
        return self.inferred

    @cached_property
    def traced(self) -> Traced:
        """The labels are grown by a cell and cut back, so the outer border is just as drawn."""
        whole = self._cells.scaled(LABELS_PER_CELL)
        extent = self.grid.covering(self.drawn.bounds)
        grown = disk_zeros(extent.shape)
        for block in (one.scaled(LABELS_PER_CELL) for one in self.blocks):
            inner, outer = block & extent, block.grown(1) & whole
            labels = self.labels[outer.within(whole)]
            filled = np.where(labels, labels, cv2.dilate(labels, np.ones((3, 3), np.uint8)))
            grown[inner.within(extent)] = filled[inner.within(outer)]
        return trace(grown, self.grid.starting_at(extent), clip=self.drawn)

    @property
    def _verdict(self) -> Verdict:
        """It rests on drawings, and so needs no comparison with the training slides."""
        return replace(judge(Evidence(self.areas, self.header.mpp_doubt)), is_compared=True)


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
        cell_grid, grid = Grid(mapped.grid.cell_px), Grid(mapped.grid.cell_px / LABELS_PER_CELL)
        cells = cell_grid.covering(mapped.header.bounds)
        drawings = Drawings(surveyed.drawn, self._people, classes, grid)
        tiles = drawings.tiles(cells.scaled(LABELS_PER_CELL), TILE_LABELS)
        labels = disk_zeros(cells.scaled(LABELS_PER_CELL).shape)
        probabilities = disk_zeros((*cells.shape, len(classes)))
        for tile in tracked(tiles, f"Weighing the votes on {mapped.header.name}", progress):
            for box, people, said in drawings.pieces(tile):
                voted, truth = said.any(axis=0), _classified(mapped, grid, box)
                votes = as_votes(said[:, voted].T, len(classes))
                votes = replace(
                    votes, annotator=people[votes.annotator], n_annotators=len(self._people)
                )
                truth[voted], truth[~voted] = self._posterior(truth[voted], votes), 0
                labels[box.within(ORIGIN)] = (truth.argmax(axis=2) + 1) * voted
                probabilities[box.reduced(LABELS_PER_CELL).within(ORIGIN)] = _pooled(truth)
        return ConsensusMap(
            slide=surveyed.slide,
            classes=classes,
            colors=mapped.colors,
            model_hash=mapped.model_hash,
            region=None,
            tissue=replace(mapped.tissue, ink_px=0),
            cell_grid=cell_grid,
            probabilities=probabilities,
            novel=np.broadcast_to(np.uint8(0), cells.shape),
            blocks=tuple(tile.reduced(LABELS_PER_CELL) for tile in tiles),
            options=PredictOptions(probabilities=True),
            drawn=drawn,
            inferred=labels,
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
    """(row, column, class): the map, interpolated to `cells` of a finer `grid`.

    It is 0 on glass and on novel tissue, of which the classifier knows nothing.
    """
    scale = round(mapped.cell_grid.cell_px / grid.cell_px)
    around = cells.reduced(scale).grown(1)
    held = Box(0, 0, *mapped.novel.shape[::-1])
    held = Grid(mapped.cell_grid.cell_px).covering(mapped.cell_grid.bounds(held))
    coarse = np.zeros((*around.shape, len(mapped.classes)), np.float32)
    if not (both := around & held).is_empty:
        is_known = mapped.novel[both.within(held)] == 0
        coarse[both.within(around)] = mapped.probabilities[both.within(held)] * is_known[..., None]
    planes = [cv2.resize(one, None, fx=scale, fy=scale) for one in np.moveaxis(coarse, 2, 0)]
    return np.stack(planes, axis=2, dtype=np.float32)[cells.within(around.scaled(scale))]


def _pooled(truth: NDArray[np.float32]) -> NDArray[np.uint8]:
    """(row, column, class) from the labels' grid to the cells: the mean over what was drawn."""
    height, width = (side // LABELS_PER_CELL for side in truth.shape[:2])
    sums = truth.reshape(height, LABELS_PER_CELL, width, LABELS_PER_CELL, -1).sum(axis=(1, 3))
    return as_bytes(torch.from_numpy(sums / sums.sum(axis=2, keepdims=True).clip(1e-9))).numpy()
