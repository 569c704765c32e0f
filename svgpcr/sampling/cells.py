"""From a survey of drawings to a training set: cells, the votes on them, and their features."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from svgpcr.cache import Cache
from svgpcr.errors import StudyError
from svgpcr.features.blocks import block_features
from svgpcr.features.extractor import Extractor, feature_spec
from svgpcr.features.pca import Projection, fit_projection
from svgpcr.features.spec import CELL_PX, RECIPES, FeatureSpec
from svgpcr.grid import Box
from svgpcr.model.interface import APART, TrainingSet
from svgpcr.model.methods import needs_views
from svgpcr.options import RunOptions, TrainOptions
from svgpcr.progress import Progress, silent, tracked
from svgpcr.sampling.lumina import with_drawn_lumina
from svgpcr.sampling.selection import (
    Block,
    choose_blocks,
    inclusion_chances,
    kept_cells,
    place_hash,
)
from svgpcr.sampling.votes import as_votes, said_by
from svgpcr.slides.prepared import PreparedSlide
from svgpcr.study.survey import Survey

REGION_CELLS = 32
"""Cells in one square of this side are not counted as independent votes."""
WINDOW_STEP_CELLS = 8
"""The per-window engine pays for each cell that it describes, so it samples no closer than this."""
EXTRA_VIEWS = (3, 5, 6)
"""Half a turn, and a quarter turn each way with its flip."""


@dataclass(frozen=True)
class CellSample:
    data: TrainingSet
    """Its annotators and classes are in the survey's order."""
    slide: NDArray[np.int64]
    """(item,): the index among the survey's slides."""
    base_xy: NDArray[np.float64]
    """(item, xy): cell centres."""
    cell_px: NDArray[np.float64]
    """(slide,): the side of a cell in base pixels."""
    spec: FeatureSpec
    projection: Projection


@dataclass(frozen=True)
class _Voted:
    """The kept cells of a block that somebody labelled."""

    block: Block
    kept: NDArray[np.bool_]
    """(row, column): the cells whose features are cached, voted on or not."""
    rows: NDArray[np.int64]
    """(item,): positions among the kept cells."""
    cell_xy: NDArray[np.int64]
    labels: NDArray[np.uint8]
    """(item, annotator): the class from 1, or 0 for no vote."""


def sample_cells(
    survey: Survey,
    options: TrainOptions,
    run: RunOptions,
    cache: Cache | None = None,
    progress: Progress = silent,
    spec: FeatureSpec | None = None,
    projection: Projection | None = None,
) -> CellSample:
    """With a model's `spec` and `projection`, the cells are described just as it expects."""
    if spec is None:
        spec = feature_spec([one.slide for one in survey.slides], options, run)
        spec = with_drawn_lumina(Extractor(spec, run, cache), survey, progress)
    extractor = Extractor(spec, run, cache)
    slides = [
        extractor.prepare(surveyed.slide)
        for surveyed in tracked(survey.slides, "Finding the tissue", progress)
    ]
    grids = [slide.grid(CELL_PX) for slide in slides]
    blocks = choose_blocks(survey, grids, RECIPES[options.recipe].block_cells)
    voted = [
        _votes_in(block, survey, slides[block.slide], extractor.spec)
        for block in tracked(blocks, "Counting the votes", progress)
    ]
    if not any(len(each.rows) for each in voted):
        raise StudyError(
            "No outline covers enough tissue to learn from. Draw larger regions, on stained tissue."
        )
    slide = np.concatenate([np.full(len(each.rows), each.block.slide) for each in voted])
    cell_xy = np.concatenate([each.cell_xy for each in voted])
    votes = as_votes(np.concatenate([each.labels for each in voted]), len(survey.classes))
    expert = np.isin(survey.annotators, survey.experts)
    chances = inclusion_chances(votes, expert)
    chosen = place_hash(cell_xy[:, 0] + (slide << 20), cell_xy[:, 1], options.seed + 2) < chances

    def features(view: int) -> Tensor:
        return _features(voted, chosen, slides, extractor, view, progress)

    plain = features(0)
    projection = projection or fit_projection(plain, extractor.spec)
    views = EXTRA_VIEWS if needs_views(options.method) else ()
    slide, cell_xy, weight = slide[chosen], cell_xy[chosen], 1 / chances[chosen]
    regions = np.column_stack([slide, cell_xy // REGION_CELLS])
    data = TrainingSet(
        features=projection(plain).numpy(),
        votes=votes.on(np.flatnonzero(chosen)),
        weight=(weight / weight.mean()).astype(np.float32),
        region=np.unique(regions, axis=0, return_inverse=True)[1].ravel(),
        expert=expert,
        places=np.column_stack([cell_xy, APART * slide]).astype(float),
        views=np.stack([projection(features(view)) for view in views]) if views else None,
    )
    cell_px = np.array([grid.cell_px for grid in grids])
    base_xy = (cell_xy + 0.5) * cell_px[slide, None]
    return CellSample(data, slide, base_xy, cell_px, extractor.spec, projection)


def cached_cells(slide: PreparedSlide, cells: Box, spec: FeatureSpec) -> NDArray[np.bool_]:
    """(row, column): the cells of a block that training may use, whoever has drawn on them."""
    recipe = RECIPES[spec.recipe]
    step = max(recipe.sample_step_cells, WINDOW_STEP_CELLS * (spec.engine == "windows"))
    kept = kept_cells(cells, step, jitter=recipe.label_cells == 1)
    return kept & slide.has_tissue(slide.grid(CELL_PX), cells)


def _votes_in(block: Block, survey: Survey, slide: PreparedSlide, spec: FeatureSpec) -> _Voted:
    kept = cached_cells(slide, block.cells, spec)
    grid = slide.grid(CELL_PX)
    window = RECIPES[spec.recipe].label_cells
    drawn = survey.slides[block.slide].drawn
    labels = said_by(survey.annotators, drawn, survey.classes, grid, block.cells, window)[kept]
    rows = np.flatnonzero(labels.any(axis=1))
    cell_xy = np.argwhere(kept)[rows, ::-1] + (block.cells.left, block.cells.top)
    return _Voted(block, kept, rows, cell_xy, labels[rows])


def _features(
    voted: Sequence[_Voted],
    chosen: NDArray[np.bool_],
    slides: Sequence[PreparedSlide],
    extractor: Extractor,
    view: int,
    progress: Progress,
) -> Tensor:
    """(chosen item, feature)."""
    ends = itertools.accumulate(len(each.rows) for each in voted)
    work = [
        (each, each.rows[chosen[end - len(each.rows) : end]])
        for each, end in zip(voted, ends, strict=True)
    ]
    parts, previous = [], slides[0]
    for each, rows in tracked(work, "Describing the annotated tissue", progress):
        slide = slides[each.block.slide]
        if slide is not previous:
            previous.expect([])
        if len(rows):
            parts.append(block_features(extractor, slide, each.block.cells, each.kept, view)[rows])
        previous = slide
    return torch.cat(parts)
