"""What each of a map's files declares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from svgpcr.options import PredictOptions

if TYPE_CHECKING:  # It brings in torch, which reading a stored map does not need.
    from svgpcr.maps.tissue_map import TissueMap

Mark = Mapping[str, Any]
"""What a map's annotation document says of itself."""


@dataclass(frozen=True)
class MapOutput:
    ending: str
    """What follows the map's name."""
    write: Callable[[Path, "TissueMap"], None]
    is_wanted: Callable[[PredictOptions], bool] = lambda options: True
    matches: Callable[[Path, Mark], bool] = lambda path, mark: False
    """Whether a file that no receipt lists is as it was written with that document."""
    needs_polygons: bool = False
    """Those that do not are written by other threads, while the polygons are traced."""
