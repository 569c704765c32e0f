"""The labels, probabilities and uncertainty, as pyramids."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from svgpcr.grid import Grid
from svgpcr.maps.areas import UNCLASSIFIED
from svgpcr.maps.outputs.output import MapOutput, Mark
from svgpcr.maps.pyramid import read_description, write_pyramid

if TYPE_CHECKING:
    from svgpcr.maps.tissue_map import TissueMap


def _write_labels(path: Path, tissue_map: "TissueMap") -> None:
    classes = dict(enumerate(tissue_map.classes, 1))
    legend = {0: tissue_map.blank, **classes, UNCLASSIFIED: "unclassified"}
    _write(path, tissue_map, tissue_map.grid, [tissue_map.labels], labels=legend)


def _write_probabilities(path: Path, tissue_map: "TissueMap") -> None:
    planes = list(np.moveaxis(tissue_map.probabilities, 2, 0))
    _write(path, tissue_map, tissue_map.cell_grid, planes, pages=tissue_map.classes)


def _write_uncertainty(path: Path, tissue_map: "TissueMap") -> None:
    _write(path, tissue_map, tissue_map.cell_grid, [tissue_map.uncertainty()])


def _write(
    path: Path,
    tissue_map: "TissueMap",
    grid: Grid,
    planes: Sequence[NDArray[np.uint8]],
    **legend: Any,
) -> None:
    origin = {"slide": tissue_map.header.name, "model": tissue_map.model_hash}
    write_pyramid(path, planes, grid.cell_px * tissue_map.mpp, vars(grid) | origin | legend)


def _matches(path: Path, mark: Mark) -> bool:
    return bool(read_description(path)["model"] == mark["model"])


LABELS = MapOutput(".labels.tiff", _write_labels, matches=_matches)
PROBABILITIES = MapOutput(
    ".probabilities.tiff", _write_probabilities, lambda options: options.probabilities, _matches
)
UNCERTAINTY = MapOutput(
    ".uncertainty.tiff", _write_uncertainty, lambda options: options.uncertainty, _matches
)
