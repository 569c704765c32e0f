"""What a study's drawings can show about a person, and what they cannot."""

import numpy as np
from numpy.typing import NDArray

from svgpcr.trained.record import CrowdRecord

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


def working_experts(record: CrowdRecord) -> NDArray[np.bool_]:
    """(annotator,): the experts who drew enough, of two classes, to settle the others' disputes."""
    drew_enough = np.sort(record.regions)[:, -2] >= LEAST_SQUARES
    return np.asarray(drew_enough & np.isin(record.annotators, record.experts))


def undecided(record: CrowdRecord) -> list[int]:
    """The people in a tie: as many share someone's mistake on a class as draw it otherwise.

    The model still takes a side, but only by which is easier to learn. A tie counts if it takes in
    most of those who have a say, for else the others check the rest of their work.
    """
    cells, has_say, alike = np.array(record.cells), _has_say(record), _err_alike(record)
    draws = np.einsum("akk->ak", cells) >= np.maximum(LEAST_CELLS, MARKED * cells.sum(axis=1))
    errs = np.array([_mistakes(record, place) for place in range(len(cells))])
    tied = np.zeros_like(has_say)
    for place, true in np.argwhere(errs & has_say[:, None]):
        side = errs[:, true] & alike[place]
        others = draws[:, true] & has_say & ~side
        if np.sum(side & has_say) == others.sum() > has_say.sum() / 4:
            tied |= side | others
    return np.flatnonzero(tied).tolist()


def _has_say(record: CrowdRecord) -> NDArray[np.bool_]:
    """(annotator,): the working experts, or if there is none, the others who drew enough."""
    if (experts := working_experts(record)).any():
        return experts
    cells = np.sum(record.cells, axis=(1, 2))
    is_slight = cells < MINOR * cells.max()
    is_slight &= [is_brief(record, place) for place in range(len(cells))]
    return np.asarray(~is_slight & ~np.isin(record.annotators, record.experts))


def _err_alike(record: CrowdRecord) -> NDArray[np.bool_]:
    """(annotator, annotator): whether two are twice as near to each other as to the truth.

    Two who slip in the same direction, but each in places of her own, are not.
    """
    cells = np.array(record.cells)
    error = 1 - np.einsum("akk->a", cells) / cells.sum(axis=(1, 2)).clip(1e-9)
    alike = np.eye(len(cells), dtype=bool)
    for first, second, shared_cells, same, _ in record.pairs:
        if shared_cells >= LEAST_CELLS and 2 * (1 - same) < min(error[first], error[second]):
            alike[first, second] = alike[second, first] = True
    return alike


def _mistakes(record: CrowdRecord, place: int) -> NDArray[np.bool_]:
    """(true,): the classes that she markedly misses, or that most spoil one of her labels."""
    cells = np.array(record.cells[place])
    wrong, drawn, met = cells * (1 - np.eye(len(cells))), cells.sum(axis=1), cells.sum(axis=0)
    is_drawn = drawn >= LEAST_CELLS
    found = is_drawn & (met >= LEAST_CELLS) & (wrong.sum(axis=0) >= MARKED * met)
    found &= fills(record, place)
    found[wrong.argmax(axis=1)[is_drawn & (wrong.sum(axis=1) >= MARKED * drawn)]] = True
    return np.asarray(found)
