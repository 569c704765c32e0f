"""Who said what of which item, kept sparse: most items have one voter among many."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Votes:
    """Three arrays of shape (vote,), in any order, and the sizes that they index."""

    item: Indices
    annotator: Indices
    label: Indices
    n_items: int
    n_annotators: int
    n_classes: int

    @classmethod
    def of_one(cls, labels: Indices, n_classes: int) -> "Votes":
        """One person's `labels` (item,)."""
        items = np.arange(len(labels))
        return cls(items, np.zeros_like(items), labels, len(items), 1, n_classes)

    @property
    def group(self) -> Indices:
        """(vote,): a number for each person's each label, counting along (annotator, said)."""
        return self.annotator * self.n_classes + self.label

    def of_each(self, table: NDArray[Any]) -> NDArray[Any]:
        """(vote,): each vote's entry in `table` (annotator, said)."""
        return np.asarray(table[self.annotator, self.label])

    def where(self, kept: NDArray[np.bool_]) -> "Votes":
        """The votes marked in `kept` (vote,). Items and annotators keep their numbers."""
        return replace(
            self, item=self.item[kept], annotator=self.annotator[kept], label=self.label[kept]
        )

    def on(self, items: Indices) -> "Votes":
        """The votes on distinct `items`, which are numbered anew in the order given."""
        position = np.full(self.n_items, -1)
        position[items] = np.arange(len(items))
        renumbered = replace(self, item=position[self.item], n_items=len(items))
        return renumbered.where(renumbered.item >= 0)

    def tally(self, weights: Floats | None = None) -> NDArray[Any]:
        """How many votes each class has, or the sum of their `weights`, as (item, class)."""
        return self._count_labels(self.item, self.n_items, weights)

    def said(self, weights: Floats | None = None) -> NDArray[Any]:
        """The same for how often each person used each class, as (annotator, class)."""
        return self._count_labels(self.annotator, self.n_annotators, weights)

    def voters(self) -> Indices:
        """How many votes each item has, as (item,)."""
        return np.bincount(self.item, minlength=self.n_items)

    def shares(self) -> Floats:
        """Each class's share of an item's votes, as (item, class); even where there are none."""
        tally = self.tally() + 1e-9
        return np.asarray(tally / tally.sum(axis=1, keepdims=True))

    def majority(self, seed: int) -> Indices:
        """The label with most votes, as (item,). Ties fall at random, not to the first class."""
        tally = self.tally()
        return np.asarray(np.argmax(tally + np.random.default_rng(seed).random(tally.shape), 1))

    def confusion_counts(self, truth: Floats) -> Floats:
        """Sums `truth` (item, class) over each person's votes, as (annotator, said, true)."""
        row = self.group
        size = self.n_annotators * self.n_classes
        columns = [np.bincount(row, column[self.item], size) for column in truth.T]
        return np.stack(columns, axis=-1, dtype=float).reshape(-1, self.n_classes, truth.shape[1])

    def evidence(self, log_reliability: Floats) -> Floats:
        """Sums `log_reliability` (annotator, said, true) over an item's votes, as (item, true)."""
        row = self.group
        table = log_reliability.reshape(-1, self.n_classes)
        columns = [np.bincount(self.item, column[row], self.n_items) for column in table.T]
        return np.stack(columns, axis=-1, dtype=float)

    def _count_labels(
        self, owner: Indices, n_owners: int, weights: Floats | None = None
    ) -> NDArray[Any]:
        flat = np.bincount(owner * self.n_classes + self.label, weights, n_owners * self.n_classes)
        return flat.reshape(n_owners, self.n_classes)
