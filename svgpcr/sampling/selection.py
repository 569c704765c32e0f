"""Which blocks to read and which cells to train on, decided from the drawings alone.

Every choice follows a hash of the place, so an edit changes labels and leaves the rest alone.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from svgpcr.grid import Box, Grid
from svgpcr.study.survey import Survey

MOST_BLOCKS = 300
MOST_CELLS = 60_000
MOST_RIM_CELLS = 15_000
VOTES_A_CELL = 10
"""Where more people than this drew on the same tissue, fewer cells are taken."""
FLOOR_SHARE = 0.25
"""The part of the sample that is shared equally between every person's classes."""

Label = tuple[str, str]
"""A person, and a class that she drew."""


@dataclass(frozen=True, order=True)
class Block:
    slide: int
    cells: Box


def place_hash(
    columns: NDArray[np.int64], rows: NDArray[np.int64], salt: int | NDArray[np.int64]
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


def drawn_blocks(survey: Survey, grids: Sequence[Grid], side_cells: int) -> dict[Block, set[Label]]:
    """Every block that is drawn on, with who drew what there."""
    labels = defaultdict(set)
    for index, (surveyed, grid) in enumerate(zip(survey.slides, grids, strict=True)):
        for annotator, drawn in surveyed.drawn.items():
            for name, shape in drawn.items():
                for cells in _blocks_under(shape, grid, side_cells):
                    labels[Block(index, cells)].add((annotator, name))
    return dict(labels)


def choose_blocks(survey: Survey, drawn: Mapping[Block, set[Label]]) -> list[Block]:
    """About `MOST_BLOCKS`, shared equally between slides, between classes and between people.

    Each slide, each class and each person's class gets one at least, however many those are,
    and a quarter of the blocks is always left over for second turns.
    All of them take their blocks in one order, in which those that many people drew on come sooner.
    """
    salts = [zlib.crc32(ascii(slide.name).encode()) for slide in survey.slides]
    places = [(block.cells.left, block.cells.top, salts[block.slide]) for block in drawn]
    people = [len({person for person, _ in labels}) for labels in drawn.values()]
    order = np.argsort(place_hash(*np.array(places, np.int64).reshape(-1, 3).T) / np.sqrt(people))
    blocks = [*map([*drawn].__getitem__, order)]
    turns = np.minimum.reduce(
        [
            _turns([{block.slide} for block in blocks]),
            _turns([{name for _, name in drawn[block]} for block in blocks]),
            _turns([drawn[block] for block in blocks]),
        ]
    )
    count = max(MOST_BLOCKS, np.count_nonzero(turns == 0) + MOST_BLOCKS // 4)
    return sorted(blocks[index] for index in np.argsort(turns, kind="stable")[:count])


def _turns(claims: Sequence[Set[Hashable]]) -> list[int]:
    """When each block is first taken, if all who claim any take one of theirs in every round."""
    taken, rounds = Counter[Hashable](), []
    for claimants in claims:
        rounds.append(min(taken[one] for one in claimants))
        taken.update(claimants)
    return [index * len(taken) for index in rounds]


def _blocks_under(shape: BaseGeometry, grid: Grid, side_cells: int) -> Iterator[Box]:
    """The blocks that `shape` reaches into."""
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
    for index in reached:
        yield near[index].scaled(side_cells)


def inclusion_chances(said: NDArray[np.uint8], most_cells: int) -> NDArray[np.float64]:
    """(cell,): each cell's chance of being trained on, given what is `said` (cell, person).

    A class that someone drew little of is kept whole, and shared cells are favoured.
    """
    counts = [np.bincount(column, minlength=1)[1:] for column in said.T]
    each = FLOOR_SHARE / max(1, sum(map(np.count_nonzero, counts)))
    voters = np.count_nonzero(said, axis=1)
    cost = np.maximum(1, voters / VOTES_A_CELL) / most_cells
    least = np.zeros(len(said))
    for column, count in zip(said.T, counts, strict=True):
        least = np.maximum(least, np.r_[0, each / np.maximum(count, 1)][column] / cost)
    chances, rate = np.minimum(voters, 1.0), 1.0
    while chances @ cost > 1:
        rate *= 0.95
        chances = np.clip(rate * np.sqrt(voters), np.minimum(least, 1), 1)
    return np.asarray(chances)
