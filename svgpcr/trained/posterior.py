"""Weighing drawings against a saved model, which may be older than some of them."""

from collections.abc import Sequence

import numpy as np

from svgpcr.model.posterior import Purity
from svgpcr.model.votes import Floats, Votes
from svgpcr.trained.model import TissueModel


class StudyPosterior:
    """The true class of cells on which `people` voted, as the model's training inferred it."""

    def __init__(self, model: TissueModel, people: Sequence[str], experts: Sequence[str]) -> None:
        crowd, size = model.crowd, len(model.classes)
        counted, correlation, mix, odds = {}, {}, np.full(size, 1 / size), np.ones(size)
        if crowd:
            # Nobody was measured on a class that corrections added. It is taken as a usual one.
            added = 0, size - len(crowd.classes)
            cells = np.pad(crowd.cells, ((0, 0), added, added))
            counted = dict(zip(crowd.annotators, cells, strict=True))
            correlation = dict(zip(crowd.annotators, crowd.correlation, strict=False))
            mix = np.pad(np.array(crowd.mix), added, "mean")
            odds = np.pad(np.array(crowd.odds or crowd.mix), added, "mean") * model.class_weights
        trusted = {*experts, *(crowd.experts if crowd else ())}
        if len(everyone := {*people, *counted}) == 1:
            trusted = everyone
        # Someone whom the model has not measured is judged by the prior alone.
        self._purity = Purity.counted(
            np.reshape(
                [counted.get(name, np.zeros((size, size))) for name in people], (-1, size, size)
            ),
            np.array([name in trusted for name in people], bool),
            mix,
            np.array([correlation.get(name, 0) for name in people]),
        )
        # A class that the classifier never met is not so rare that a faint trace would prove it.
        self._map_odds = np.where(odds > 1e-4, odds, 1)

    def __call__(self, mapped: Floats, votes: Votes) -> Floats:
        """(cell, class), from a map's probabilities (cell, class), on any scale.

        The votes' annotators are places in `people`.
        """
        # A map stores bytes, so it cannot show a smaller chance than this.
        likelihood = np.maximum(mapped, mapped.sum(axis=1, keepdims=True) / 512) / self._map_odds
        return self._purity.posterior(likelihood, votes)
