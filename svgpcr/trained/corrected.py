"""The corrections that a model keeps, so that its maps can follow them exactly.

This is part of the model file's format. They are a person's drawings, so publishing drops them.
"""

from collections.abc import Sequence

import shapely
from pydantic import field_validator
from shapely.errors import ShapelyError
from shapely.geometry.base import BaseGeometry

from svgpcr.trained.record import Frozen


class CorrectedArea(Frozen):
    slide: str
    """The slide's content key, which its copies share."""
    name: str
    """The class."""
    wkt: str
    """In base pixels."""

    @property
    def geometry(self) -> BaseGeometry:
        return shapely.from_wkt(self.wkt)

    @field_validator("wkt")
    @classmethod
    def _is_an_area(cls, wkt: str) -> str:
        try:
            if shapely.from_wkt(wkt).area > 0:
                return wkt
        except ShapelyError as error:
            raise ValueError("a correction cannot be read") from error
        raise ValueError("a correction has no area")


def slide_number(corrections: Sequence[CorrectedArea], slide: str) -> int | None:
    """What a refined classifier knows a slide by: the place of its last correction."""
    return {one.slide: place for place, one in enumerate(corrections)}.get(slide)
