"""Marks: points and open lines, which vote for a thin area around them."""

from shapely import Point
from shapely.geometry.base import BaseGeometry

from svgpcr.slides.slide import Header

LINE_WIDTH_UM = 8.0
"""Two cells of the map, so that a line wins cells wherever it runs."""
POINT_WIDTH_UM = 20.0
"""Ten cells of the fast recipe. Training keeps one cell in four, and would miss a smaller disc."""


def widened(mark: BaseGeometry, header: Header) -> BaseGeometry:
    width_um = POINT_WIDTH_UM if isinstance(mark, Point) else LINE_WIDTH_UM
    return mark.buffer(header.rough_px(width_um) / 2, quad_segs=4)


def kind_of(mark: BaseGeometry) -> str:
    return "point" if isinstance(mark, Point) else "open line"
