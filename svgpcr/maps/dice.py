"""How well the polygons of a map agree with true ones."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import shapely
from shapely.geometry.base import BaseGeometry

if TYPE_CHECKING:
    from svgpcr.maps.tissue_map import TissueMap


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
            scores[name] = 2 * (said & true).area / (counted.area + true.area)
    return scores
