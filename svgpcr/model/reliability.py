"""Each annotator's confusion matrix, counted against the true classes that a method infers."""

import numpy as np
from numpy.typing import NDArray

from svgpcr.model.interface import TrainingSet
from svgpcr.model.votes import Floats


def trusted_annotators(data: TrainingSet) -> NDArray[np.bool_]:
    """The experts, and a lone annotator: nothing could tell her errors from the classifier's."""
    active = data.votes.said().any(axis=1)
    return np.asarray(data.expert | (active & (active.sum() == 1)))


def mean_reliability(data: TrainingSet, truth: Floats, prior: Floats | None = None) -> Floats:
    """Everyone's confusion matrix against `truth` (item, class), with uneven sampling undone."""
    n_classes = data.votes.n_classes
    alpha = data.votes.confusion_counts(truth * data.weight[:, None])
    # By default, people are more often right than wrong, and have few confusions.
    alpha += np.eye(n_classes) + 0.2 if prior is None else prior
    alpha[trusted_annotators(data)] = np.eye(n_classes)
    return np.asarray(alpha / alpha.sum(axis=1, keepdims=True))
