"""Puts any features on a footing where distances between rows mean something."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from svgpcr.model.votes import Floats

LEAST_ACTIVATIONS = 64
"""This many columns or more, with no negative value, are taken as a network's activations."""
RELATIVE_SCALE = (1 / 3, 3)
"""An activation counts by its mean over its deviation, against the median one, within these
bounds. So one that seldom fires counts for less, whatever its unit."""


@dataclass(frozen=True)
class Scaling:
    """Standardises each column. Activations are long-tailed, so their root is taken first."""

    rooted: bool
    centre: Floats
    factor: Floats

    @classmethod
    def fit(cls, features: Floats) -> "Scaling":
        rooted = bool(features.shape[1] >= LEAST_ACTIVATIONS and features.min() >= 0)
        values = np.sqrt(features) if rooted else features
        centre = values.mean(axis=0, dtype=np.float64).astype(values.dtype)
        deviation = np.sqrt(np.square(values - centre).mean(axis=0, dtype=np.float64))
        # A column that differs only by rounding, or not at all, taught nothing, so it is dropped.
        varies = np.ptp(values, axis=0) > 4 * np.finfo(values.dtype).eps * np.abs(centre)
        factor = np.zeros_like(centre)
        factor[varies] = 1 / deviation[varies]
        if rooted and varies.any():
            steadiness = centre * factor
            factor *= np.clip(steadiness / np.median(steadiness[varies]), *RELATIVE_SCALE)
        return cls(rooted, centre, factor)

    def __call__(self, features: Floats) -> NDArray[np.float32]:
        values = np.copysign(np.sqrt(np.abs(features)), features) if self.rooted else features
        return np.asarray((values - self.centre) * self.factor, np.float32)
