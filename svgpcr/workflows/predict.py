"""Predicting: slides to maps, and each map to its files."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from PIL import Image
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.bulk import collector_paused
from svgpcr.annotations.formats.geojson import is_untouched_collection, qupath_json
from svgpcr.annotations.layers import is_untouched
from svgpcr.errors import OutputError, ServerError, SlideError, SvgpcrError
from svgpcr.grid import Grid
from svgpcr.maps.pyramid import write_pyramid
from svgpcr.maps.tissue_map import UNCLASSIFIED, TissueMap
from svgpcr.options import PredictOptions, RunOptions
from svgpcr.output import file_name, written_whole
from svgpcr.progress import Progress, silent
from svgpcr.slides.slide import Slide
from svgpcr.tables import write_csv
from svgpcr.trained.model import TissueModel
from svgpcr.workflows.mapping import Mapper


@dataclass(frozen=True)
class Outcome:
    """How one slide went: its map and files, or the reason that it has none."""

    tissue_map: TissueMap | None = None
    files: Sequence[Path] = ()
    error: SvgpcrError | None = None


def predict(
    model: TissueModel,
    slides: Sequence[Callable[[], Slide]],
    folder: Path,
    options: PredictOptions = PredictOptions(),
    run: RunOptions = RunOptions(),
    region: BaseGeometry | None = None,
    progress: Progress = silent,
) -> Iterator[Outcome]:
    """Opens and maps each slide in turn. One that fails does not stop the rest."""
    mapper = Mapper(model, run)
    written: set[str] = set()
    for open_slide in slides:
        try:
            slide = open_slide()
            document = _path(folder, slide, ".json")
            if document.name.casefold() in written:
                raise OutputError(
                    f"{slide.header.name} would replace an earlier slide's {document}. "
                    "Map it into another folder."
                )
            _refuse_to_replace_drawings(folder, slide)
            tissue_map = mapper.map(slide, options, region, progress)
            progress("Writing the outputs", 0.0)
            files = write_outputs(tissue_map, folder, options)
            progress("Writing the outputs", 1.0)
            written.add(document.name.casefold())
            yield Outcome(tissue_map, files)
        except (SlideError, OutputError, ServerError) as error:
            yield Outcome(error=error)


def write_outputs(tissue_map: TissueMap, folder: Path, options: PredictOptions) -> list[Path]:
    """The annotation document comes last, so where it is new, all the rest is too."""
    images: dict[str, Callable[[Path, TissueMap], None] | None] = {
        ".labels.tiff": _write_labels,
        ".overlay.png": _write_overlay,
        ".probabilities.tiff": _write_probabilities if options.probabilities else None,
        ".uncertainty.tiff": _write_uncertainty if options.uncertainty else None,
    }
    path = partial(_path, folder, tissue_map.slide)
    _ = tissue_map.labels  # Made once, before the threads that share it start.
    with ThreadPoolExecutor() as threads:
        writing = {
            path(ending): threads.submit(write, path(ending), tissue_map)
            for ending, write in images.items()
            if write
        }
        document = tissue_map.document_json()
        collection = qupath_json(tissue_map.polygons, tissue_map.colors)
        for image in writing.values():
            image.result()
    for stale in {path(ending) for ending in images} - writing.keys():
        stale.unlink(missing_ok=True)  # An earlier run's, which would belie the new map.
    write_csv(path(".areas.csv"), ["class", "area_mm2"], tissue_map.areas_mm2.items())
    for ending, content in (".geojson", collection), (".json", document):
        with written_whole(path(ending)) as draft:
            draft.write_bytes(content)
    return [path(".json"), path(".geojson"), path(".areas.csv"), *writing]


def _path(folder: Path, slide: Slide, ending: str) -> Path:
    return folder / (file_name(slide.header.stem) + ending)


def _refuse_to_replace_drawings(folder: Path, slide: Slide) -> None:
    """People's annotations are saved under the very names that predictions take."""
    document, features = _path(folder, slide, ".json"), _path(folder, slide, ".geojson")
    for path in document, features:
        if path.exists() and not _is_own_output(path):
            raise OutputError(
                f"{path} is not an unedited prediction, so it may be someone's work. "
                "Move it, or choose another folder with -o."
            )


@collector_paused()
def _is_own_output(path: Path) -> bool:
    try:
        content = orjson.loads(path.read_bytes())
        return (is_untouched if path.suffix == ".json" else is_untouched_collection)(content)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return False


def _write_overlay(path: Path, tissue_map: TissueMap) -> None:
    with written_whole(path) as draft:
        Image.fromarray(tissue_map.overlay).save(draft, compress_level=1)


def _write_labels(path: Path, tissue_map: TissueMap) -> None:
    legend = {
        0: "no tissue",
        **dict(enumerate(tissue_map.classes, 1)),
        UNCLASSIFIED: "unclassified",
    }
    _write_image(path, tissue_map, tissue_map.grid, [tissue_map.labels], labels=legend)


def _write_probabilities(path: Path, tissue_map: TissueMap) -> None:
    planes = list(np.moveaxis(tissue_map.probabilities, 2, 0))
    _write_image(path, tissue_map, tissue_map.cell_grid, planes, pages=tissue_map.classes)


def _write_uncertainty(path: Path, tissue_map: TissueMap) -> None:
    _write_image(path, tissue_map, tissue_map.cell_grid, [tissue_map.uncertainty()])


def _write_image(
    path: Path,
    tissue_map: TissueMap,
    grid: Grid,
    planes: Sequence[NDArray[np.uint8]],
    **legend: Any,
) -> None:
    description = {**vars(grid), "model": tissue_map.model_hash, **legend}
    write_pyramid(path, planes, grid.cell_px * tissue_map.mpp, description)
