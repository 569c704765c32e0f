"""A map that was written earlier, read without its slide, its model or torch."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import shapely
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.formats.dsa import read_documents
from svgpcr.annotations.layers import body_of, is_untouched
from svgpcr.annotations.raster import rasterize
from svgpcr.annotations.shapes import Shape
from svgpcr.grid import Grid
from svgpcr.maps.areas import Areas, LabelTiles, count_areas, in_mm2
from svgpcr.maps.identity import CONSENSUS, TISSUE
from svgpcr.maps.outputs.output import Mark
from svgpcr.maps.overlay import OVERLAY_PX, draw_overlay
from svgpcr.maps.verdict import DOUBTFUL, NOT_JUDGED, Evidence, Verdict, judge
from svgpcr.slides.slide import Pixels, Slide
from svgpcr.study.colors import distinct_colors

if TYPE_CHECKING:
    from svgpcr.study.study import Study

KINDS = TISSUE, CONSENSUS
EDITED = "The outlines were edited after mapping, and the figures may not follow the edits."


class StoredMap(ABC):
    """An annotation document of ours, in a file or on a server."""

    mark: Mark
    study: "Study | None" = None
    """The one that it lies in, if that is open."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def slide(self) -> str:
        """As a study calls it."""

    @abstractmethod
    def document(self) -> Mapping[str, Any]: ...

    @abstractmethod
    def may_be_edited(self) -> bool:
        """A quick look, which spares reading the polygons of a map that nobody has saved again."""

    @abstractmethod
    def label_tiles(self) -> LabelTiles | None: ...

    @abstractmethod
    def picture(self) -> Pixels | None: ...

    @property
    def areas(self) -> Areas:
        return Areas(self.mark["areas_mm2"], self.mark.get("unclassified_mm2", 0.0))

    @property
    def region(self) -> BaseGeometry | None:
        return shapely.from_wkt(self.mark["region"]) if self.mark.get("region") else None

    def verdict(self) -> Verdict:
        """As it was stored. A map of release 0.1 has none, and is judged by its areas alone."""
        if word := self.mark.get("verdict"):
            doubts = self.mark["reasons"] if word == DOUBTFUL else ()
            found = Verdict(tuple(doubts), word != NOT_JUDGED)
        else:
            is_drawn = self.mark["kind"] == CONSENSUS
            found = Verdict(judge(Evidence(self.areas)).doubts, is_compared=is_drawn)
        is_edited = self.may_be_edited() and not is_untouched(self.document())
        return found.with_doubts([EDITED] * is_edited)

    def shapes(self) -> dict[str, BaseGeometry]:
        """By class."""
        parts = self._by_class().items()
        return {name: shapely.union_all([one.geometry for one in its]) for name, its in parts}

    def areas_within(self, shape: BaseGeometry) -> Areas:
        """Counted on the labels. Polygons stand in for those, but hold no unclassified tissue."""
        if tiles := self.label_tiles():
            extent = self.region or shapely.box(0, 0, *self.mark.get("slide_px", (1e9, 1e9)))
            return count_areas(tiles, shape & extent, list(self.areas.classes_mm2), self._mpp)
        found = {name: in_mm2((its & shape).area, self._mpp) for name, its in self.shapes().items()}
        return Areas(found, math.nan if self.areas.unclassified_mm2 else 0.0)

    def drawn_over(self, slide: Slide) -> Pixels:
        """An overlay, for a map that was stored without one."""
        bounds = self.region.bounds if self.region else slide.header.bounds
        if (tiles := self.label_tiles()) is None:
            grid = Grid(max(bounds[2] - bounds[0], bounds[3] - bounds[1]) / OVERLAY_PX, *bounds[:2])
            box = grid.covering(bounds)
            tiles = [(box, rasterize(list(self.shapes().values()), grid, box))], grid
        used = {
            name: Counter(one.label.color for one in its if one.label.color)
            for name, its in self._by_class().items()
        }
        chosen = {name: self.mark.get("colors", {}).get(name) for name in used}
        return draw_overlay(slide, bounds, tiles, distinct_colors(chosen, used), self._mpp)

    def _by_class(self) -> dict[str, list[Shape]]:
        (drawing,) = read_documents({"elements": body_of(self.document())["elements"]}, self.name)
        classes = self.areas.classes_mm2
        return {name: [one for one in drawing.shapes if one.label.name == name] for name in classes}

    @cached_property
    def _mpp(self) -> float:
        """Where it is not stored, the areas were those of the polygons."""
        if "mpp" in self.mark:
            return float(self.mark["mpp"])
        area_px = sum(shape.area for shape in self.shapes().values())
        return 1000 * math.sqrt(self.areas.classified_mm2 / (area_px or 1))
