"""What a model makes of a bounded part of a study.

It reads the blocks that training caches, so annotated tissue costs no network, and tissue that is
looked at here is ready for training once somebody has drawn on it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from svgpcr.features.blocks import block_features
from svgpcr.features.extractor import Extractor
from svgpcr.features.spec import CELL_PX, RECIPES
from svgpcr.grid import Bounds, Box, Grid
from svgpcr.model.votes import Floats
from svgpcr.sampling.cells import cached_cells
from svgpcr.sampling.selection import place_hash
from svgpcr.sampling.votes import said_by
from svgpcr.slides.prepared import PreparedSlide
from svgpcr.slides.tissue import HALF_COVER
from svgpcr.study.survey import SlideSurvey
from svgpcr.trained.head import Head
from svgpcr.trained.model import TissueModel

COMPONENTS = 32
"""The leading features are enough to tell one look of tissue from another."""


@dataclass(frozen=True)
class Look:
    """Cells spread evenly over the tissue in some blocks of one slide."""

    slide: str
    size_px: tuple[int, int]
    mpp: float
    blocks: tuple[Bounds, ...]
    spacing_px: float
    """Each cell stands for a square with this side."""
    base_xy: NDArray[np.float64]
    features: NDArray[np.float32]
    """(cell, component)."""
    probabilities: Floats
    """(cell, class), from the tissue alone."""
    doubt: Floats
    """(cell,): the chance that the likeliest class is wrong. Ink, fat and all else that is unlike
    the drawn tissue has none: people would leave it undrawn, and be sent back to it each round."""
    said: NDArray[np.uint8]
    """(cell, person): the class from 1, or 0 for no vote."""


@torch.no_grad()
def look_at(
    surveyed: SlideSurvey,
    prepared: PreparedSlide,
    blocks: Sequence[Box],
    people: Sequence[str],
    model: TissueModel,
    extractor: Extractor,
    advance: Callable[[float], None],
) -> Look | None:
    """None if the blocks hold no tissue."""
    head = Head(model)
    grid, header = prepared.grid(CELL_PX), surveyed.slide.header
    parts, tissue_cells = [], 0
    for index, cells in enumerate(blocks):
        advance(index / len(blocks))
        kept = cached_cells(prepared, cells, model.features)
        if kept.any():
            projected = model.projection(block_features(extractor, prepared, cells, kept))
            cell_xy = np.argwhere(kept)[:, ::-1].astype(float)
            centres = grid.starting_at(cells).to_base(cell_xy + 0.5)
            votes = said_by(people, surveyed.drawn, model.classes, grid, cells)[kept]
            leading = projected[:, :COMPONENTS].contiguous()
            belief = head.probabilities(projected)
            unsure = (1 - belief.amax(dim=1)) * (head.novelty(projected) <= 1)
            parts.append((centres, leading, belief, unsure, votes))
            tissue_cells += int(prepared.has_tissue(grid, cells).sum())
    prepared.expect([])
    if not parts:
        return None
    base_xy, features, probabilities, doubt, said = map(np.concatenate, zip(*parts, strict=True))
    return Look(
        slide=surveyed.name,
        size_px=(header.width_px, header.height_px),
        mpp=header.mpp,
        blocks=tuple(map(grid.bounds, blocks)),
        spacing_px=grid.cell_px * math.sqrt(tissue_cells / len(base_xy)),
        base_xy=base_xy,
        features=features,
        probabilities=probabilities,
        doubt=doubt,
        said=said,
    )


def tissue_blocks(prepared: PreparedSlide, model: TissueModel) -> list[Box]:
    """The blocks with tissue, those half full or more first, in an order that the model decides.

    So each round of a study, having a new model, looks at other parts of a large slide.
    """
    side = RECIPES[model.features.recipe].block_cells
    mask, blocks = prepared.tissue, Grid(prepared.grid(CELL_PX).cell_px * side)
    stride = max(1, int(blocks.cell_px / mask.grid.cell_px / 8))
    mask_xy = (
        np.argwhere(mask.cover[::stride, ::stride] > HALF_COVER)[:, ::-1].astype(float) * stride
        + 0.5
    )
    block_xy = blocks.to_cells(mask.grid.to_base(mask_xy)).astype(np.int64)
    places, counts = np.unique(block_xy, axis=0, return_counts=True)
    is_sparse = counts < counts.max(initial=0) / 2
    order = np.argsort(is_sparse + place_hash(places[:, 0], places[:, 1], int(model.hash[:6], 16)))
    return [Box(x, y, x + 1, y + 1).scaled(side) for x, y in places[order].tolist()]
