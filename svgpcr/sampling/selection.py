"""Which blocks to read and which cells to train on, decided from the drawings alone.

Every choice follows a hash of the place, so an edit changes labels and leaves the rest alone.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from svgpcr.grid import Box, Grid
from svgpcr.model.votes import Votes
from svgpcr.study.survey import Survey

MOST_BLOCKS = 400
MOST_CELLS = 60_000
FLOOR_SHARE = 0.25
"""The part of the sample that is shared equally between every person's classes."""
EXPERT_BOOST = 4


@dataclass(frozen=True, order=True)
class Block:
    slide: int
    cells: Box


def place_hash(
    columns: NDArray[np.int64], rows: NDArray[np.int64], salt: int
) -> NDArray[np.float64]:
    """A number from 0 to 1 for each place, the same on every machine."""
    mixed = (columns * 73_856_093 + rows * 19_349_669 + salt * 83_492_791).astype(np.uint64)
    for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0x9E3779B97F4A7C15:
        mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(multiplier)
    return (mixed >> np.uint64(11)) / 2.0**53


def kept_cells(cells: Box, step: int, jitter: bool) -> NDArray[np.bool_]:
    """(row, column): one cell of each square of `step` by `step`, at its centre or by hash."""
    rows, columns = np.mgrid[cells.top : cells.bottom, cells.left : cells.right]
    place = rows % step * step + columns % step
    if not jitter:
        return np.asarray(place == step // 2 * (step + 1))
    return np.asarray(place == (place_hash(columns // step, rows // step, 0) * step**2).astype(int))


def choose_blocks(survey: Survey, grids: Sequence[Grid], side_cells: int) -> list[Block]:
    """At most `MOST_BLOCKS`, taken in turn from every slide, person and class.

    Experts' blocks come up sooner, and so do those that many people drew on.
    """
    strata = [
        (annotator, [Block(index, cells) for cells in _blocks_under(shape, grid, side_cells)])
        for index, (surveyed, grid) in enumerate(zip(survey.slides, grids, strict=True))
        for annotator, drawn in surveyed.drawn.items()
        for shape in drawn.values()
    ]
    people: dict[Block, set[str]] = defaultdict(set)
    turn: dict[Block, float] = defaultdict(lambda: math.inf)
    for annotator, blocks in strata:
        pace = EXPERT_BOOST if annotator in survey.experts else 1
        for position, block in enumerate(blocks):
            people[block].add(annotator)
            turn[block] = min(turn[block], position / pace)
    ranked = sorted(turn, key=lambda block: (turn[block] / len(people[block]) ** 0.5, block))
    return sorted(ranked[:MOST_BLOCKS])


def _blocks_under(shape: BaseGeometry, grid: Grid, side_cells: int) -> Iterator[Box]:
    """The blocks that `shape` reaches into, in the order of their hashes."""
    blocks = Grid(grid.cell_px * side_cells)
    parts = shapely.get_parts(shape)
    spans = {blocks.covering(tuple(bounds)) for bounds in shapely.bounds(parts)}
    near = sorted({block for span in spans for block in span.tiles(1)})
    if not near:
        return
    corners = np.array([blocks.bounds(block) for block in near])
    # A shape that only touches a block, or grazes it, labels no cell there.
    inner = shapely.box(*(corners + np.array([1, 1, -1, -1]) * grid.cell_px / 4).T)
    reached = np.unique(shapely.STRtree(inner).query(parts, predicate="intersects")[1])
    columns, rows = np.array([(block.left, block.top) for block in near])[reached].T
    for index in reached[np.argsort(place_hash(columns, rows, 1))]:
        yield near[index].scaled(side_cells)


def inclusion_chances(votes: Votes, expert: NDArray[np.bool_]) -> NDArray[np.float64]:
    """(item,): each cell's chance of being trained on, so that about `MOST_CELLS` are.

    A class that someone drew little of is kept whole, and experts' and shared cells are favoured.
    """
    said = votes.said()
    floor = FLOOR_SHARE * MOST_CELLS / np.count_nonzero(said) / np.maximum(said, 1)
    least, favour = (
        np.zeros(votes.n_items),
        np.sqrt(np.bincount(votes.item, minlength=votes.n_items)),
    )
    np.maximum.at(least, votes.item, floor[votes.annotator, votes.label])
    favour[votes.item[expert[votes.annotator]]] *= EXPERT_BOOST
    chances = np.ones(votes.n_items)
    rate = 1.0
    while chances.sum() > MOST_CELLS:
        rate *= 0.95
        chances = np.clip(rate * favour, np.minimum(least, 1), 1)
    return chances
