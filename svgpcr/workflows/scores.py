"""How well a map, or a set of class probabilities, agrees with a reference."""

from collections.abc import Mapping

import shapely
from shapely.geometry.base import BaseGeometry


def dice(
    predicted: Mapping[str, BaseGeometry], truth: Mapping[str, BaseGeometry]
) -> dict[str, float]:
    """Each true class's Dice, by exact area. What is predicted where no truth is known is free."""
    known = shapely.union_all(list(truth.values()))
    scores = {}
    for name, true in truth.items():
        if not true.is_empty:
            said = predicted.get(name, shapely.Polygon())
            scores[name] = 2 * (said & true).area / ((said & known).area + true.area)
    return scores
