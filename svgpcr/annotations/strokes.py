"""Pen strokes, in formats that do not say which of them are closed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from svgpcr.annotations.geometry import Points, nearly_closes, step_lengths

WIDEST_JOIN = 0.05
"""Two ends meet if they are within this share of the shorter stroke's length."""


def joined(strokes: Sequence[Points]) -> list[Points]:
    """The strokes, with each series that meets end to end in a ring made into one."""
    lines = [stroke for stroke in strokes if len(stroke) < 2 or nearly_closes(stroke)]
    loose = [stroke for stroke in strokes if len(stroke) > 1 and not nearly_closes(stroke)]
    if len(loose) < 2:
        return lines + loose
    meets, seen = _meeting_ends(loose), set()
    for first in range(len(loose)):
        series, end = [], 2 * first
        while end >= 0 and end // 2 not in seen:
            seen.add(end // 2)
            series.append(loose[end // 2][:: -1 if end % 2 else 1])
            end = meets[end ^ 1]
        is_ring = end == 2 * first and len(series) > 1
        lines += [np.concatenate([*series, series[0][:1]])] if is_ring else series
    return lines


def _meeting_ends(strokes: Sequence[Points]) -> NDArray[np.intp]:
    """For each end, the end that it meets, or -1. Stroke i has the ends 2i and 2i + 1."""
    from scipy.spatial import KDTree  # Slow to import, and seldom needed.

    ends = np.concatenate([stroke[[0, -1]] for stroke in strokes])
    own, lengths = np.arange(len(ends)), np.repeat([step_lengths(s).sum() for s in strokes], 2)
    gaps, nearest = KDTree(ends).query(ends, k=2)
    other = np.where(nearest[:, 0] == own, nearest[:, 1], nearest[:, 0])
    is_close = gaps[:, 1] <= WIDEST_JOIN * np.minimum(lengths, lengths[other])
    return np.where(is_close & (other[other] == own), other, -1)


def is_polygon(line: Points) -> bool:
    """Whether the gap between a line's ends is just one more side, as scripts write polygons.

    Half as long again as the longest side allows for the long side of a right triangle.
    """
    return len(line) > 2 and np.hypot(*(line[0] - line[-1])) <= 1.5 * step_lengths(line).max()
