"""The polygons, for DSA and for QuPath."""

from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from svgpcr.annotations.formats.geojson import is_untouched_collection, qupath_json
from svgpcr.annotations.layers import is_untouched
from svgpcr.maps.outputs.output import MapOutput

if TYPE_CHECKING:
    from svgpcr.maps.tissue_map import TissueMap


def _write_document(path: Path, tissue_map: "TissueMap") -> None:
    path.write_bytes(tissue_map.document_json())


def _write_geojson(path: Path, tissue_map: "TissueMap") -> None:
    path.write_bytes(qupath_json(tissue_map.polygons, tissue_map.colors))


DOCUMENT = MapOutput(
    ".json",
    _write_document,
    matches=lambda path, mark: is_untouched(orjson.loads(path.read_bytes())),
    needs_polygons=True,
)
GEOJSON = MapOutput(
    ".geojson",
    _write_geojson,
    matches=lambda path, mark: is_untouched_collection(orjson.loads(path.read_bytes())),
    needs_polygons=True,
)
