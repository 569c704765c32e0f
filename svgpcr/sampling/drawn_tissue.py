"""What the tissue finder would leave out, but a study draws as a class.

That may be large empty spaces, such as vessels or cysts, or a stain as blue or green as ink.
"""

from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from svgpcr.annotations.raster import rasterize
from svgpcr.features.extractor import Extractor
from svgpcr.features.spec import FeatureSpec
from svgpcr.progress import Progress, tracked
from svgpcr.slides.prepared import cached_inspection
from svgpcr.slides.tissue import TissueMask
from svgpcr.study.survey import SlideSurvey, Survey

LEAST_SHARE = 1 / 3
"""Of what is drawn as a class. Less is the tears, ducts and ink that a quick outline takes in."""

Areas = Counter[str]
"""In µm², by class."""


def with_drawn_tissue(extractor: Extractor, survey: Survey, progress: Progress) -> FeatureSpec:
    """The extractor's spec, with ink and with lumina as tissue if they make up much of a class."""
    drawn, on_ink, on_lumina = Areas(), Areas(), Areas()
    for surveyed in tracked(survey.slides, "Looking at the slides", progress):
        tissue, here = extractor.inspect(surveyed.slide).tissue, Areas()
        for name, area in (each for areas in surveyed.drawn.values() for each in areas.items()):
            here[name] += round(area.area * surveyed.slide.header.mpp**2)
        drawn += here
        bare = ~tissue.solid
        if tissue.ink_px and _is_much(_drawn_on(bare, tissue, surveyed), here):
            inked = cached_inspection(surveyed.slide, extractor.cache, "inked").tissue.solid
            on_ink += _drawn_on(bare & inked, tissue, surveyed)
            bare &= ~inked
        on_lumina += _drawn_on(bare & tissue.with_lumina().solid, tissue, surveyed)
    finder = "inked" if _is_much(on_ink, drawn) else "glass"
    return replace(extractor.spec, tissue_finder=finder, keeps_lumina=_is_much(on_lumina, drawn))


def _drawn_on(mask: NDArray[np.bool_], tissue: TissueMask, surveyed: SlideSurvey) -> Areas:
    """`mask` lies on the grid of `tissue`."""
    found, cells = Areas(), tissue.box.trimmed(mask)
    cell_um2 = (tissue.grid.cell_px * surveyed.slide.header.mpp) ** 2
    for name, area in (each for areas in surveyed.drawn.values() for each in areas.items()):
        if not (box := cells & tissue.grid.covering(area.bounds)).is_empty:
            inside = rasterize([area], tissue.grid, box) > 0
            found[name] += round(mask[box.within(tissue.box)][inside].sum() * cell_um2)
    return found


def _is_much(part: Areas, whole: Areas) -> bool:
    return any(area > LEAST_SHARE * whole[name] for name, area in part.items())
