"""Weighing drawings against a saved model, which may be older than some of them."""

from collections.abc import Mapping, Sequence

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.raster import label_cells
from svgpcr.grid import Box, Grid
from svgpcr.model.votes import Floats, Votes
from svgpcr.model_file import TissueModel

UNMEASURED_SLIP = 0.2
"""The share of labels taken to be random, for someone whom the model could not measure."""
EXPERT_SLIP = 1e-12


def said_by(
    people: Sequence[str],
    drawn: Mapping[str, Mapping[str, BaseGeometry]],
    classes: Sequence[str],
    grid: Grid,
    cells: Box,
    window: int = 1,
) -> NDArray[np.uint8]:
    """(row, column, person): the class from 1, or 0 for no vote or a class not in `classes`."""
    said = np.zeros((*cells.shape, len(people)), np.uint8)
    for person, shapes in drawn.items():
        ordered = [shapes.get(name, shapely.Polygon()) for name in classes]
        said[..., people.index(person)] = label_cells(ordered, grid, cells, window)
    return said


def as_votes(said: NDArray[np.uint8], n_classes: int) -> Votes:
    """From (cell, person), as `said_by` numbers the classes."""
    cell, person = np.nonzero(said)
    label = said[cell, person].astype(np.int64) - 1
    return Votes(cell, person, label, len(said), said.shape[1], n_classes)


def log_likelihoods(model: TissueModel, people: Sequence[str], experts: Sequence[str]) -> Floats:
    """(person, said, true): what a vote says of the true class, up to a constant for each row."""
    crowd, size = model.crowd, len(model.classes)

    def slipping(slip: float) -> Floats:
        return (1 - slip) * np.eye(size) + slip / size

    def likelihood(name: str) -> Floats:
        if name in experts or (crowd and name in crowd.experts):
            return slipping(EXPERT_SLIP)
        if crowd is None or name not in crowd.annotators or len(crowd.annotators) == 1:
            return slipping(UNMEASURED_SLIP)
        cells = np.array(crowd.cells[crowd.annotators.index(name)])
        if cells.any(axis=1).all():
            return model.reliability_of(name)
        # For someone who leaves a class undrawn, choosing to draw is itself the evidence.
        mix = np.array(crowd.mix).clip(1e-6)
        return np.asarray((cells + slipping(UNMEASURED_SLIP) * mix) / mix)

    return np.asarray(np.log(np.clip([likelihood(name) for name in people], EXPERT_SLIP, None)))


def inferred_truth(probabilities: Floats, votes: Votes, log_likelihood: Floats) -> Floats:
    """(cell, class): p(z | x) · Π R[said, z] over the cell's votes, normalised."""
    scores = np.log(probabilities.clip(1e-4)) + votes.evidence(log_likelihood)
    belief = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(belief / belief.sum(axis=1, keepdims=True))
