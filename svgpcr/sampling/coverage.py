"""How the drawings lie in the blocks that training reads: their borders, and the glass."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from svgpcr.grid import Grid
from svgpcr.model.votes import Floats
from svgpcr.study.survey import Survey

RIM_CELLS = 3
"""How far a border reaches, inwards and outwards."""
LEAST_ADJOINING = 0.1
"""Someone fills regions if this share of her borders runs between two of her classes."""
MOST_DETAIL = 0.9
"""A drawing with more than this near its borders is strokes, however close together they lie."""


@dataclass(frozen=True)
class BlockDrawing:
    said: NDArray[np.uint8]
    """(row, column, person): the class from 1, or 0 for no vote."""
    beside: NDArray[np.uint8]
    """The same for her drawing's rim: the class that she drew next to a cell that nobody did."""
    counts: NDArray[np.int64]
    """(4, person): her cells; those on glass; near a border; near another of her classes."""

    @classmethod
    def of(cls, grown: NDArray[np.uint8], tissue: NDArray[np.bool_]) -> "BlockDrawing":
        """`grown` is what is said on the block of `tissue`, and `RIM_CELLS` around it."""
        window, inner = (2 * RIM_CELLS + 1,) * 2 + (1,), (slice(RIM_CELLS, -RIM_CELLS),) * 2
        said, highest = grown[inner], ndimage.maximum_filter(grown, window)[inner]
        lowest = ndimage.minimum_filter(grown, window)[inner]
        # No vote wraps round to 255, and so is passed over.
        lowest_class = ndimage.minimum_filter(grown - 1, window)[inner] + 1
        kinds = (True, ~tissue[..., None], lowest < highest, lowest_class < highest)
        counts = np.array([((said > 0) & kind).sum(axis=(0, 1)) for kind in kinds])
        return cls(said, highest * ~said.any(axis=2, keepdims=True), counts)


@dataclass(frozen=True)
class Coverage:
    used_share: float
    """The share of all the drawn area that lies in those blocks."""
    on_glass: Floats
    """(annotator,): the share of a person's drawing that holds no tissue."""
    detail: Floats
    """(annotator,): the share of it that is near a border."""
    fills: NDArray[np.bool_]
    """(annotator,): whether she labels all the tissue in her regions, so that her classes meet."""


def coverage_of(
    survey: Survey, grids: Sequence[Grid], counts: Sequence[NDArray[np.int64]], is_whole: bool
) -> Coverage:
    """`counts` are those of the blocks read, which are all that were drawn on if `is_whole`."""
    drawn, on_glass, near_border, adjoining = np.sum(counts, axis=0)
    cells_in_all = sum(
        shape.area / grid.cell_px**2
        for slide, grid in zip(survey.slides, grids, strict=True)
        for shapes in slide.drawn.values()
        for shape in shapes.values()
    )
    return Coverage(
        used_share=1.0 if is_whole else min(1.0, float(drawn.sum() / cells_in_all)),
        on_glass=on_glass / drawn.clip(1),
        detail=(near_border + 1) / (drawn + 1),
        fills=(adjoining > LEAST_ADJOINING * near_border) & (near_border < MOST_DETAIL * drawn),
    )
