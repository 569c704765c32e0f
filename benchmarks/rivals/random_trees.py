"""A pixel classifier like QuPath's: random trees on colour, edges and texture at four scales."""

from collections.abc import Callable, Sequence

import numpy as np
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

MPP = 2.0
MOST_PIXELS = 50_000


def train(
    images: Sequence[np.ndarray], labels: Sequence[np.ndarray]
) -> Callable[[np.ndarray], np.ndarray]:
    """Labels count from 1, and are 0 where nothing is drawn. Gives image to probabilities."""
    features = np.concatenate(
        [_features(image)[drawn > 0] for image, drawn in zip(images, labels, strict=True)]
    )
    classes = np.concatenate([drawn[drawn > 0] for drawn in labels])
    rows = np.random.default_rng(0).permutation(len(classes))[:MOST_PIXELS]
    forest = RandomForestClassifier(50, max_depth=25, min_samples_split=10, random_state=0)
    forest.fit(features[rows], classes[rows])

    def probabilities(image: np.ndarray) -> np.ndarray:
        pixels = _features(image).reshape(-1, features.shape[1])
        return forest.predict_proba(pixels).reshape(*image.shape[:2], -1)

    return probabilities


def _features(image: np.ndarray) -> np.ndarray:
    return multiscale_basic_features(image, sigma_min=1, sigma_max=8, channel_axis=-1)
