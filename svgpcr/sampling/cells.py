"""From a survey of drawings to a training set: cells, the votes on them, and their features."""

import itertools
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import partial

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
from svgpcr.model.interface import Rims, TrainingSet
from svgpcr.model.methods import needs_views
from svgpcr.options import RunOptions, TrainOptions
from svgpcr.progress import Progress, silent, tracked
from svgpcr.sampling.coverage import RIM_CELLS, BlockDrawing, Coverage, coverage_of
from svgpcr.sampling.drawn_tissue import with_drawn_tissue
from svgpcr.sampling.selection import (
    MOST_CELLS,
    MOST_RIM_CELLS,
    Block,
    choose_blocks,
    drawn_blocks,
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
    coverage: Coverage


@dataclass(frozen=True)
class _Voted:
    """The kept cells of a block that somebody labelled, or drew next to."""

    block: Block
    rows: NDArray[np.int64]
    """(cell,): positions among the kept cells."""
    cell_xy: NDArray[np.int64]
    said: NDArray[np.uint8]
    """(cell, annotator), as is `beside`. These and `counts` are as in `BlockDrawing`."""
    beside: NDArray[np.uint8]
    counts: NDArray[np.int64]
    kept: NDArray[np.bool_]
    """(row, column): the cells whose features are cached, voted on or not."""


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
        spec = with_drawn_tissue(Extractor(spec, run, cache), survey, progress)
    extractor = Extractor(spec, run, cache)
    slides = [
        extractor.prepare(surveyed.slide)
        for surveyed in tracked(survey.slides, "Finding the tissue", progress)
    ]
    grids = [slide.grid(CELL_PX) for slide in slides]
    drawn = drawn_blocks(survey, grids, RECIPES[options.recipe].block_cells)
    blocks = choose_blocks(survey, drawn)
    voted = [
        _votes_in(block, survey, slides[block.slide], extractor.spec)
        for block in tracked(blocks, "Counting the votes", progress)
    ]
    if not any(each.said.any() for each in voted):
        raise StudyError(
            "No outline covers enough tissue to learn from. Draw larger regions, on stained tissue."
        )
    slide = np.concatenate([np.full(len(each.rows), each.block.slide) for each in voted])
    cell_xy = np.concatenate([each.cell_xy for each in voted])
    said = np.concatenate([each.said for each in voted])
    beside = np.concatenate([each.beside for each in voted])
    luck = place_hash(cell_xy[:, 0] + (slide << 20), cell_xy[:, 1], options.seed + 2)
    chances = inclusion_chances(said, MOST_CELLS)
    is_item, is_rim = luck < chances, luck < inclusion_chances(beside, MOST_RIM_CELLS)
    chosen = is_item | is_rim

    def features(cells: NDArray[np.bool_], view: int = 0) -> Tensor:
        return _features(voted, cells, slides, extractor, view, progress)

    # The turned blocks come first, so that their pixels are read once.
    changes = [] if projection else _turning_changes(voted, slides, extractor)
    plain = features(chosen)
    projection = projection or fit_projection(plain, torch.cat([plain[:0], *changes]), spec)
    projected = projection(plain).numpy()
    views = EXTRA_VIEWS if needs_views(options.method) else ()
    squares = np.column_stack([slide, cell_xy // REGION_CELLS])[chosen]
    region = np.unique(squares, axis=0, return_inverse=True)[1].ravel()
    items, rims, n_classes = is_item[chosen], is_rim[chosen], len(survey.classes)
    counts, weight = [each.counts for each in voted], 1 / chances[is_item]
    coverage = coverage_of(survey, grids, counts, is_whole=len(blocks) == len(drawn))
    data = TrainingSet(
        features=projected[items],
        votes=as_votes(said[is_item], n_classes),
        weight=(weight / weight.mean()).astype(np.float32),
        region=region[items],
        expert=np.isin(survey.annotators, survey.experts),
        detail=np.where(coverage.fills, coverage.detail, np.nan),
        views=np.stack([projection(features(is_item, view)) for view in views]) if views else None,
        rims=Rims(projected[rims], as_votes(beside[is_rim], n_classes), region[rims]),
    )
    cell_px = np.array([grid.cell_px for grid in grids])
    base_xy = (cell_xy + 0.5) * cell_px[slide, None]
    return CellSample(data, slide[is_item], base_xy[is_item], cell_px, spec, projection, coverage)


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
    grown = block.cells.grown(RIM_CELLS)
    said = said_by(survey.annotators, drawn, survey.classes, grid, grown, window)
    drawing = BlockDrawing.of(said, slide.has_tissue(grid, block.cells))
    # A patch that is labelled as a whole has no rim.
    said, beside = drawing.said[kept], drawing.beside[kept] * (window == 1)
    rows = np.flatnonzero((said | beside).any(axis=1))
    cell_xy = np.argwhere(kept)[rows, ::-1] + (block.cells.left, block.cells.top)
    return _Voted(block, rows, cell_xy, said[rows], beside[rows], drawing.counts, kept)


def _turning_changes(
    voted: Sequence[_Voted], slides: Sequence[PreparedSlide], extractor: Extractor
) -> list[Tensor]:
    """(cell, feature) for a few blocks, rich in tissue: what another view changes."""
    filled = [each for each in voted if len(each.rows)]
    places = np.array([(*astuple(each.block.cells)[:2], each.block.slide) for each in filled])
    order = np.argsort(place_hash(*places.T) / [each.kept.sum() for each in filled])
    changes = []
    for index, view in zip(order, RECIPES[extractor.spec.recipe].turned_views, strict=False):
        block, kept = filled[index].block, filled[index].kept
        described = partial(block_features, extractor, slides[block.slide], block.cells, kept)
        changes.append(described(view) - described())
    return changes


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
