"""Ratios of sums over clusters of cells, with intervals that take only clusters as independent.

For R = Σa / Σb over n clusters, var R = n / (n − 1) · Σ(a − R·b)² / (Σb)². That needs only a few
running sums, so no cluster is kept. Clusters of unequal size count as n = (Σb)² / Σb².
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from svgpcr.model.votes import Floats

N_MOMENTS = 6
LEAST_CLUSTERS = 1.5
"""With fewer, one cluster holds over three quarters of the cells, and shows no spread."""


def moments(above: Floats, below: Floats) -> Floats:
    """(moment, ...): what a cluster adds to the running sums."""
    return np.stack([below > 0, above, below, above**2, above * below, below**2], dtype=float)


def ratio_and_margin(clusterings: Sequence[Floats]) -> tuple[Floats, Floats]:
    """From the summed `moments` of the same cells, clustered in several ways.

    The margin is the widest of their 95% intervals' halves, and NaN if none has enough clusters.
    """
    margins = []
    with np.errstate(divide="ignore", invalid="ignore"):
        for _, above, below, above_2, product, below_2 in clusterings:
            ratio, count = above / below, below**2 / below_2
            count = np.where(count >= LEAST_CLUSTERS, count, np.nan)
            squares = (above_2 - 2 * ratio * product + ratio**2 * below_2).clip(0)
            deviation = np.sqrt(count / (count - 1) * squares) / below
            margins.append(stdtrit(np.maximum(count - 1, 1), 0.975) * deviation)
    return ratio, np.fmax.reduce(margins)
