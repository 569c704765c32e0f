"""The map over a picture of its slide."""

from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from svgpcr.maps.outputs.output import MapOutput, Mark
from svgpcr.maps.overlay import as_png

if TYPE_CHECKING:
    from svgpcr.maps.tissue_map import TissueMap


def _write(path: Path, tissue_map: "TissueMap") -> None:
    path.write_bytes(as_png(tissue_map.overlay))


def _matches(path: Path, mark: Mark) -> bool:
    """We store bare RGB. Picture editors add a resolution, a colour space or transparency."""
    with Image.open(path) as picture:
        return (picture.format, picture.mode, picture.info) == ("PNG", "RGB", {})


OVERLAY = MapOutput(".overlay.png", _write, matches=_matches)
