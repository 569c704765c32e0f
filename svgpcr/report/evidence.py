"""What a study's drawings can show about a person, and what they cannot."""

from collections.abc import Callable

import numpy as np

from svgpcr.trained.record import CrowdRecord, Pair

LEAST_CELLS = 10
"""With fewer cells of a class than this, a person's figures for it are only the prior."""
LEAST_SHARED = 0.02
"""Less overlap than this is what neighbouring outlines have along their borders."""
LEAST_SQUARES = 3
"""Of 128 µm, in which a person met a class."""
SMALL_MM2 = 0.1
MINOR = 0.2
"""One small region is still an opinion, unless it is under this share of the largest drawing."""
MARKED = 0.15
"""A confusion this common is a habit. Careful people stay below it, borders included."""


def fills(record: CrowdRecord, place: int) -> bool:
    """Whether a person labels all the tissue in her regions, so that her classes adjoin."""
    if record.fills:
        return record.fills[place]
    return bool(np.count_nonzero(np.sum(record.cells[place], axis=1)) > 1)


def is_brief(record: CrowdRecord, place: int) -> bool:
    """Whether a person drew one small region, or less."""
    hers = [work for work in record.work if work.annotator == place]
    is_one = (
        sum(work.regions for work in hers) < 2 and sum(sum(w.area_mm2) for w in hers) < SMALL_MM2
    )
    return is_one or max(record.regions[place]) < LEAST_SQUARES


def has_working_expert(record: CrowdRecord) -> bool:
    """Whether an expert drew enough, of two classes, to settle the others' disputes."""
    places = map(record.annotators.index, record.experts)
    return any(sorted(record.regions[place])[-2] >= LEAST_SQUARES for place in places)


def undecided(record: CrowdRecord) -> list[list[int]]:
    """Two sides of equal size that disagree, with nobody to decide between them; or none.

    The model still takes a side, but only by which is easier to learn.
    """
    if has_working_expert(record):
        return []
    crowd = {place for place, name in enumerate(record.annotators) if name not in record.experts}
    cells = np.sum(record.cells, axis=(1, 2))
    is_minor = cells < MINOR * cells.max()
    heard = {place for place in crowd if not (is_minor[place] and is_brief(record, place))}

    def compares(pair: Pair) -> bool:
        return pair.cells >= LEAST_CELLS and {pair.first, pair.second} <= heard

    groups = linked(record, lambda pair: compares(pair) and pair.same > 1 - MARKED)
    sides = [group for group in groups if group[0] in heard]
    if len(sides) != 2 or len(sides[0]) != len(sides[1]):
        # Two who agree on most tissue may still dispute a part of one class.
        sides = [[place] for place in sorted(heard)] if len(heard) == 2 else []
    is_disputed = any(compares(pair) and pair.same <= 1 - MARKED for pair in record.pairs)
    return sides if is_disputed or any(_errs(record, place) for place in heard) else []


def linked(record: CrowdRecord, links: Callable[[Pair], bool]) -> list[list[int]]:
    """All the annotators, in the groups that the chosen pairs join."""
    group = np.arange(len(record.annotators))
    for pair in filter(links, record.pairs):
        group[group == group[pair.first]] = group[pair.second]
    return sorted(np.flatnonzero(group == one).tolist() for one in np.unique(group))


def _errs(record: CrowdRecord, place: int) -> bool:
    """Whether a marked share of some class that she drew, or met, is taken to be wrong."""
    cells = np.array(record.cells[place])
    least = np.minimum(cells.sum(axis=1), cells.sum(axis=0) if fills(record, place) else np.inf)
    most = np.maximum(cells.sum(axis=1), cells.sum(axis=0) * fills(record, place))
    return bool(np.any((least >= LEAST_CELLS) & (cells.diagonal() <= (1 - MARKED) * most)))
