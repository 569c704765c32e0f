"""What a model makes of the drawn cells of a slide.

It reads the blocks that training caches, so the network need not run again.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from svgpcr.features.blocks import block_features
from svgpcr.features.extractor import Extractor
from svgpcr.features.spec import CELL_PX
from svgpcr.grid import Box
from svgpcr.model.votes import Floats, Votes
from svgpcr.sampling.cells import cached_cells
from svgpcr.sampling.votes import as_votes, said_by
from svgpcr.slides.prepared import PreparedSlide
from svgpcr.study.survey import SlideSurvey
from svgpcr.trained.head import Head
from svgpcr.trained.model import TissueModel


@dataclass(frozen=True)
class JudgedCells:
    """Cells spread evenly over the tissue in some blocks of one slide."""

    slide: SlideSurvey
    spacing_px: float
    """Each cell stands for a square with this side."""
    base_xy: NDArray[np.float64]
    probabilities: Floats
    """(cell, class), as a map has them."""
    votes: Votes


@torch.no_grad()
def judged_cells(
    surveyed: SlideSurvey,
    prepared: PreparedSlide,
    blocks: Sequence[Box],
    people: Sequence[str],
    model: TissueModel,
    extractor: Extractor,
) -> JudgedCells | None:
    """None if the blocks hold no tissue."""
    head, grid = Head(model), prepared.grid(CELL_PX)
    parts, tissue_cells = [], 0
    for cells in blocks:
        kept = cached_cells(prepared, cells, model.features)
        if kept.any():
            features = model.projection(block_features(extractor, prepared, cells, kept))
            centres = grid.starting_at(cells).to_base(
                np.argwhere(kept)[:, ::-1].astype(float) + 0.5
            )
            said = said_by(people, surveyed.drawn, model.classes, grid, cells)[kept]
            parts.append((centres, head.balanced(features), said))
            tissue_cells += int(prepared.has_tissue(grid, cells).sum())
    prepared.expect([])
    if not parts:
        return None
    base_xy, probabilities, said = map(np.concatenate, zip(*parts, strict=True))
    spacing_px = grid.cell_px * math.sqrt(tissue_cells / len(base_xy))
    votes = as_votes(said, len(model.classes))
    return JudgedCells(surveyed, spacing_px, base_xy, probabilities, votes)
