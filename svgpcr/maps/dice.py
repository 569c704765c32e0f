"""Dice's coefficient, from areas, from a confusion matrix or from polygons."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from shapely.geometry.base import BaseGeometry

if TYPE_CHECKING:
    from svgpcr.maps.tissue_map import TissueMap


def dice_of(both: ArrayLike, true: ArrayLike, predicted: ArrayLike) -> NDArray[np.float64]:
    """2·|both| / (|true| + |predicted|), element by element. It is NaN where nothing is true."""
    total = np.where(np.greater(true, 0), np.add(true, predicted), np.nan)
    return np.asarray(np.multiply(2, both) / total)


def class_dice(confusion: NDArray[np.floating]) -> NDArray[np.float64]:
    """(..., true, predicted) to (..., class). A column past the last class counts as missed."""
    true = confusion.sum(axis=-1)
    predicted = confusion.sum(axis=-2)[..., : true.shape[-1]]
    return dice_of(np.diagonal(confusion, axis1=-2, axis2=-1), true, predicted)


def shapes_of(tissue_map: "TissueMap") -> dict[str, BaseGeometry]:
    return {name: shapely.MultiPolygon(parts) for name, parts in tissue_map.polygons.items()}


def dice(
    predicted: Mapping[str, BaseGeometry],
    truth: Mapping[str, BaseGeometry],
    *,
    everywhere: bool = False,
) -> dict[str, float]:
    """Each true class's Dice, by exact area.

    What is predicted where `truth` has no class counts as wrong only with `everywhere`.
    """
    known = shapely.union_all(list(truth.values()))
    scores = {}
    for name, true in truth.items():
        if not true.is_empty:
            said = predicted.get(name, shapely.Polygon())
            counted = said if everywhere else said & known
            scores[name] = float(dice_of((said & true).area, true.area, counted.area))
    return scores
