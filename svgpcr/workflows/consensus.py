"""The crowd's consensus: the likeliest class of the annotated tissue, given everyone's votes."""

from typing import Any

import numpy as np
import shapely

from svgpcr.annotations.layers import layer_document
from svgpcr.annotations.vectorize.trace import trace
from svgpcr.cache import Cache
from svgpcr.grid import Box
from svgpcr.maps.scratch import disk_zeros
from svgpcr.options import RunOptions
from svgpcr.progress import Progress, silent
from svgpcr.sampling.votes import as_votes, said_by
from svgpcr.study.survey import Survey
from svgpcr.trained.model import TissueModel
from svgpcr.trained.posterior import StudyPosterior
from svgpcr.workflows.mapping import Mapper

PART_CELLS = 256


def consensus_document(
    model: TissueModel,
    survey: Survey,
    slide_name: str,
    run: RunOptions = RunOptions(),
    cache: Cache | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """A layer over all that anyone drew on a slide, which is empty if nobody did.

    Each vote counts by its annotator's reliability, and the model's view of the tissue counts too.
    """
    polygons, areas_mm2 = {}, {}
    if surveyed := next((one for one in survey.slides if one.name == slide_name), None):
        drawn, people, size = surveyed.drawn, list(surveyed.drawn), len(model.classes)
        region = shapely.union_all([shape for by in drawn.values() for shape in by.values()])
        mapped = Mapper(model, run, cache).map(surveyed.slide, region=region, progress=progress)
        posterior = StudyPosterior(model, people, survey.experts)
        labels = disk_zeros(mapped.probabilities.shape[:2])
        for cells in (part for block in mapped.blocks for part in block.split(PART_CELLS)):
            part = cells.within(Box(0, 0, 0, 0))
            said = said_by(people, drawn, model.classes, mapped.cell_grid, cells)
            tissue = mapped.probabilities[part].any(axis=2)
            truth = posterior(
                mapped.probabilities[part][tissue] / 255, as_votes(said[tissue], size)
            )
            labels[part][tissue] = truth.argmax(axis=1) + 1
        traced = trace(labels, mapped.cell_grid, clip=region).polygons
        for label, name in enumerate(model.classes, 1):
            polygons[name] = traced.get(label, [])
            area_px = float(np.sum(shapely.area(polygons[name])))
            areas_mm2[name] = round(area_px * (mapped.mpp / 1000) ** 2, 8)
    attributes = {"kind": "consensus", "model": model.hash, "region": None, "areas_mm2": areas_mm2}
    return layer_document("SVGPCR consensus", polygons, model.colors, attributes)
