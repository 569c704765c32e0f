"""What every method takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from svgpcr.model.votes import Floats, Indices, Votes


@dataclass(frozen=True)
class Rims:
    """Undrawn cells next to drawings. A vote says whose drawing of which class is beside one."""

    features: NDArray[np.float32]
    votes: Votes
    region: Indices

    @classmethod
    def none(cls, data: "TrainingSet") -> "Rims":
        nothing = np.zeros(0, np.int64)
        return cls(data.features[:0], data.votes.on(nothing), nothing)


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
    detail: Floats
    """(annotator,): the share of her drawing that is near a border; NaN unless she fills it."""
    views: NDArray[np.float32] | None = None
    """(view, item, feature): the features of flipped and rotated copies."""
    rims: Rims | None = None

    @classmethod
    def of_independent_items(cls, features: Floats, votes: Votes) -> "TrainingSet":
        """Evenly sampled items that have nothing to do with each other, and no expert."""
        return cls(
            np.asarray(features, np.float32),
            votes,
            weight=np.ones(votes.n_items, np.float32),
            region=np.arange(votes.n_items),
            expert=np.zeros(votes.n_annotators, bool),
            detail=np.full(votes.n_annotators, np.nan),
        )

    def on(self, items: Indices) -> "TrainingSet":
        """The same set, cut down to distinct `items`."""
        return replace(
            self,
            features=self.features[items],
            votes=self.votes.on(items),
            weight=self.weight[items] / self.weight[items].mean(),
            region=self.region[items],
            views=None if self.views is None else self.views[:, items],
        )

    def taught_by(self, labels: Indices) -> "TrainingSet":
        """The same items, with `labels` (item,) as the votes of one expert and nobody else."""
        votes = Votes.of_one(labels, self.votes.n_classes)
        return replace(self, votes=votes, expert=np.ones(1, bool), detail=np.ones(1), rims=None)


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
    odds: Floats
    """(class,): the classes' shares in what the classifier learnt from."""
    correlation: tuple[float, ...] = ()
    """(annotator,), if it is fitted: how far she errs together with others who give her label."""


@dataclass(frozen=True)
class Run:
    """How one fit is carried out."""

    seed: int = 0
    device: torch.device = torch.device("cpu")  # noqa: RUF009  (immutable)
    on_step: Callable[[float], None] = lambda done: None
    """Takes the share of the work that is done."""
    paper: bool = False
    """Keeps the Gaussian processes to the published model and size."""

    @property
    def n_inducing(self) -> int:
        return 100 if self.paper else 128

    def order(self, n_items: int) -> Indices:
        return np.random.default_rng(self.seed).permutation(n_items)

    def tensor(self, array: NDArray[np.generic]) -> torch.Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)


def least_share(n_classes: int) -> float:
    """A class that is rarer than this in training is favoured no further."""
    return min(0.05, 0.5 / n_classes)


def to_array(tensor: torch.Tensor) -> Floats:
    return tensor.detach().cpu().numpy().astype(np.float64)
