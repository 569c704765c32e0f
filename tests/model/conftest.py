"""A small planted problem: three overlapping clouds, and people with known confusion matrices."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import torch

from svgpcr.model.interface import TrainingSet
from svgpcr.model.votes import Votes


@dataclass(frozen=True)
class Clouds:
    features: np.ndarray
    truth: np.ndarray
    test_features: np.ndarray
    test_truth: np.ndarray

    def vote(self, matrices, shared=0.2, seed=0):
        """Everyone labels the first items, and one person each of the rest."""
        random = np.random.default_rng(seed)
        n_items, n_people = len(self.truth), len(matrices)
        rows = np.arange(n_items)[:, None]
        labelled = (rows < shared * n_items) | (rows % n_people == np.arange(n_people))
        item, annotator = np.nonzero(labelled)
        chances = np.asarray(matrices)[annotator, :, self.truth[item]]
        label = random.multinomial(1, chances).argmax(axis=1)
        return Votes(item, annotator, label, n_items, n_people, 3)

    def training_set(self, votes, experts=()):
        data = TrainingSet.of_independent_items(self.features, votes)
        return replace(data, expert=np.isin(np.arange(votes.n_annotators), experts))

    def table(self, votes):
        return pd.DataFrame({"task": votes.item, "worker": votes.annotator, "label": votes.label})

    def recall(self, classifier):
        """Of each class, on the held-out items."""
        predicted = classifier.probabilities(torch.tensor(self.test_features)).argmax(1).numpy()
        return np.array([np.mean(predicted[self.test_truth == k] == k) for k in range(3)])


@pytest.fixture(scope="session")
def clouds():
    def make(n_items=1500, separation=3.0, shares=None, seed=0):
        random = np.random.default_rng(seed)
        truth = random.choice(3, n_items + 6000, p=shares)
        features = random.normal(size=(len(truth), 6)) + separation * (np.eye(6)[truth] - 0.2)
        features = features.astype(np.float32)
        return Clouds(features[:n_items], truth[:n_items], features[n_items:], truth[n_items:])

    return make


@pytest.fixture(scope="session")
def person():
    """A (said, true) matrix: `rate` of the `among` classes is called `says`, or anything."""

    def make(rate=0.0, says=None, among=(0, 1, 2)):
        matrix = np.eye(3)
        lapse = np.full(3, 1 / 3) if says is None else np.eye(3)[says]
        matrix[:, among] = (1 - rate) * matrix[:, among] + rate * lapse[:, None]
        return matrix

    return make
