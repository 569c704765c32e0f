"""The maps that lie on a Girder folder's slides, to be measured."""

import io
from collections.abc import Mapping
from functools import partial
from typing import Any

from svgpcr.annotations.layers import body_of
from svgpcr.errors import ServerError
from svgpcr.grid import Grid
from svgpcr.maps.areas import LabelTiles
from svgpcr.maps.pyramid import read_tiles
from svgpcr.maps.stored import KINDS, StoredMap
from svgpcr.slides.slide import Pixels
from svgpcr_client.conventions.marks import layer_mark
from svgpcr_client.rest.items import content_of, files_of
from svgpcr_client.rest.server import Record, in_parallel
from svgpcr_client.results.pictures import readable_layer
from svgpcr_client.study.documents import may_be_edited
from svgpcr_client.study.folder import GirderStudy


class MapLayer(StoredMap):
    study: GirderStudy

    def __init__(self, study: GirderStudy, slide_name: str, listed: Record, mark: Record) -> None:
        self.study, self.slide_name, self.listed, self.mark = study, slide_name, listed, mark

    @property
    def name(self) -> str:
        return f"{self.slide_name}: {body_of(self.listed)['name']}"

    @property
    def slide(self) -> str:
        return self.slide_name

    def document(self) -> Mapping[str, Any]:
        if (layer := readable_layer(self.study.server, self.listed["_id"])) is None:
            raise ServerError(f"The layer {self.name} has just been deleted. Measure again.")
        return layer

    def may_be_edited(self) -> bool:
        return may_be_edited(self.listed)

    def label_tiles(self) -> LabelTiles | None:
        """Those of a map that was too intricate for polygons, and so is shown as a pixelmap."""
        if self.listed.get("_elementCount", 1) != 1:
            return None
        for element in body_of(self.document())["elements"]:
            if element["type"] == "pixelmap":
                server, place = self.study.server, element["transform"]
                file, *_ = files_of(server, {"_id": element["girderId"]})
                cell_px = place["matrix"][0][0]
                grid = Grid(cell_px, place["xoffset"] * cell_px, place["yoffset"] * cell_px)
                return read_tiles(io.BytesIO(content_of(server, file))), grid
        return None

    def picture(self) -> Pixels:
        return self.drawn_over(self.study.slide(self.slide_name))


def maps_in(study: GirderStudy) -> list[MapLayer]:
    """All that the account may read. A layer's polygons are fetched only where they are needed."""
    layers = [
        (name, listed)
        for name, copies in study.copies.items()
        for item in copies
        for listed in study.documents[item["_id"]]
        if layer_mark(listed).get("kind") in KINDS
    ]
    marks = in_parallel(partial(_whole_mark, study), [listed for _, listed in layers])
    return [
        MapLayer(study, name, listed, mark)
        for (name, listed), mark in zip(layers, marks, strict=True)
        if "areas_mm2" in mark
    ]


def _whole_mark(study: GirderStudy, listed: Record) -> Record:
    """A private layer may keep its areas in its owner's folder."""
    if "areas_mm2" in (mark := layer_mark(listed)):
        return mark
    return layer_mark(readable_layer(study.server, listed["_id"]) or {})
