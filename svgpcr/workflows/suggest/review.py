"""The review queue: small squares in which one person's drawing most likely is wrong."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from svgpcr.grid import Box
from svgpcr.trained.posterior import StudyPosterior
from svgpcr.workflows.suggest.cells import JudgedCells

SIDE_UM = 40
APART = 3
"""Of this many squares each way, only the worst is queued, so one mistake is not listed often."""
LEAST_WRONG = 0.2


@dataclass(frozen=True)
class Review:
    slide: str
    annotator: str
    box: Box
    """In base pixels."""
    drawn_as: str
    likely: str
    wrong_share: float
    """The expected share of the square that is drawn as `drawn_as`, and is not."""


def review_queue(
    slides: Iterable[JudgedCells],
    people: Sequence[str],
    classes: Sequence[str],
    posterior: StudyPosterior,
    length: int,
) -> list[Review]:
    """The likeliest mistakes first."""
    found = (one for cells in slides for one in _mistakes(cells, people, classes, posterior))
    return heapq.nlargest(length, found, key=lambda review: review.wrong_share)


def _mistakes(
    cells: JudgedCells, people: Sequence[str], classes: Sequence[str], posterior: StudyPosterior
) -> Iterator[Review]:
    votes, header = cells.votes, cells.slide.slide.header
    if not len(votes.item):
        return
    rivals = posterior(cells.probabilities, votes)[votes.item]
    rivals[np.arange(len(rivals)), votes.label] = 0
    side_px = round(max(SIDE_UM / header.mpp, cells.spacing_px))
    square_xy = (cells.base_xy[votes.item] // side_px).astype(np.int64)
    keys = np.column_stack([votes.annotator, votes.label, square_xy])
    squares, square, voted = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    rival_cells = np.stack([np.bincount(square, column) for column in rivals.T], axis=1)
    wrong_share = rival_cells.sum(axis=1) / np.maximum(voted, (side_px / cells.spacing_px) ** 2)
    worst_first = np.argsort(-wrong_share, kind="stable")[: (wrong_share >= LEAST_WRONG).sum()]
    neighbourhoods = squares[worst_first] // (1, 1, APART, APART)
    for index in worst_first[np.unique(neighbourhoods, axis=0, return_index=True)[1]]:
        person, label, x, y = squares[index].tolist()
        yield Review(
            slide=cells.slide.name,
            annotator=people[person],
            box=Box(x, y, x + 1, y + 1).scaled(side_px)
            & Box(0, 0, header.width_px, header.height_px),
            drawn_as=classes[label],
            likely=classes[rival_cells[index].argmax()],
            wrong_share=float(wrong_share[index]),
        )
