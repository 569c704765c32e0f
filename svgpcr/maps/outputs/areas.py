"""Each class's area, as a table."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING

from svgpcr.maps.outputs.output import MapOutput, Mark
from svgpcr.tables import write_csv

if TYPE_CHECKING:
    from svgpcr.maps.tissue_map import TissueMap

HEADER = ["class", "area_mm2"]


def _write(path: Path, tissue_map: "TissueMap") -> None:
    write_csv(path, HEADER, tissue_map.areas_mm2.items())


def _matches(path: Path, mark: Mark) -> bool:
    header, *rows = csv.reader(path.read_text(encoding="utf-8-sig").splitlines())
    found = [(name.lstrip("'"), float(area)) for name, area in rows]
    written = [(name.lstrip("'"), area) for name, area in mark["areas_mm2"].items()]
    return header == HEADER and found == written


AREAS = MapOutput(".areas.csv", _write, matches=_matches)
