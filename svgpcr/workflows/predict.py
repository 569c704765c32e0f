"""Predicting: slides to maps, and each map to its files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from shapely.geometry.base import BaseGeometry

from svgpcr.errors import OutputError, ServerError, SlideError, SvgpcrError
from svgpcr.maps.files import map_result
from svgpcr.maps.identity import Identity
from svgpcr.maps.tissue_map import TissueMap
from svgpcr.options import PredictOptions, RunOptions
from svgpcr.progress import Progress, silent
from svgpcr.slides.slide import Slide
from svgpcr.trained.model import TissueModel
from svgpcr.workflows.mapping import Mapper


@dataclass(frozen=True)
class Mapped:
    tissue_map: TissueMap
    files: Sequence[Path] = ()


def predict(
    model: TissueModel,
    slides: Iterable[Callable[[], Slide]],
    folder: Path | None,
    options: PredictOptions = PredictOptions(),
    run: RunOptions = RunOptions(),
    region: BaseGeometry | None = None,
    progress: Progress = silent,
) -> Iterator[Mapped | SvgpcrError]:
    """Opens and maps each slide in turn. One that fails gives its error, and the rest go on."""
    mapper = Mapper(model, run)
    for open_slide in slides:
        try:
            slide = open_slide()
            if folder is None:
                yield Mapped(mapper.map(slide, options, region, progress))
                continue
            map_result(Identity.of(slide, region, options.as_annotator), folder).check()
            tissue_map = mapper.map(slide, options, region, progress)
            progress("Writing the outputs", 0.0)
            files = tissue_map.save(folder)
            progress("Writing the outputs", 1.0)
            yield Mapped(tissue_map, files)
        except (SlideError, OutputError, ServerError) as error:
            yield error
