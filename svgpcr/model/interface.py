"""What every method takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from svgpcr.model.votes import Floats, Indices, Votes

APART = 1000
"""A distance, in cells, at which two places have nothing to do with each other."""
LEAST_SHARE = 0.05
"""A class rarer than this in training is favoured no further."""


@dataclass(frozen=True)
class TrainingSet:
    features: NDArray[np.float32]
    """(item, feature), centred. The columns' relative scale is kept."""
    votes: Votes
    weight: NDArray[np.float32]
    """(item,), with mean 1. It undoes uneven sampling when confusion matrices are counted."""
    region: Indices
    """(item,). The items of one region are not independent."""
    expert: NDArray[np.bool_]
    """(annotator,). An expert's votes are taken as right."""
    views: NDArray[np.float32] | None = None
    """(view, item, feature): the features of flipped and rotated copies."""
    places: Floats | None = None
    """(item, 3): where items are cells, their column, row, and slide times `APART`."""

    @classmethod
    def of_independent_items(cls, features: Floats, votes: Votes) -> "TrainingSet":
        """Evenly sampled items that have nothing to do with each other, and no expert."""
        return cls(
            np.asarray(features, np.float32),
            votes,
            weight=np.ones(votes.n_items, np.float32),
            region=np.arange(votes.n_items),
            expert=np.zeros(votes.n_annotators, bool),
        )

    def on(self, items: Indices) -> "TrainingSet":
        """The same set, cut down to distinct `items`."""
        return TrainingSet(
            self.features[items],
            self.votes.on(items),
            self.weight[items] / self.weight[items].mean(),
            self.region[items],
            self.expert,
            None if self.views is None else self.views[:, items],
            None if self.places is None else self.places[items],
        )

    def taught_by(self, labels: Indices) -> "TrainingSet":
        """The same items, with `labels` (item,) as the votes of one expert and nobody else."""
        items = np.arange(len(labels))
        votes = Votes(items, np.zeros_like(items), labels, len(items), 1, self.votes.n_classes)
        return replace(self, votes=votes, expert=np.ones(1, bool))


class Classifier(Protocol):
    def probabilities(self, features: torch.Tensor) -> torch.Tensor:
        """(n, feature) to (n, class). No row's result depends on the other rows."""

    def tensors(self) -> dict[str, torch.Tensor]:
        """All that `methods.restore` needs, contiguous and on the CPU."""


@dataclass(frozen=True)
class Fit:
    classifier: Classifier
    reliability: Floats
    """(annotator, said, true); each true class's column sums to 1."""
    true_label_proba: Floats
    """(item, class)."""
    curve: tuple[float, ...]
    """The objective per item after each step. Higher is better."""


@dataclass(frozen=True)
class Run:
    """How one fit is carried out."""

    seed: int = 0
    device: torch.device = torch.device("cpu")  # noqa: RUF009  (immutable)
    on_step: Callable[[float], None] = lambda done: None
    """Takes the share of the work that is done."""

    def tensor(self, array: NDArray[np.generic]) -> torch.Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)


def floored_shares(truth: Floats) -> Floats:
    """(class,): the shares of q(z) (item, class), by which the classes' odds are evened."""
    return np.asarray(np.maximum(truth.mean(axis=0), LEAST_SHARE))


def to_array(tensor: torch.Tensor) -> Floats:
    return tensor.detach().cpu().numpy().astype(np.float64)
