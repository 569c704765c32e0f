"""Whether a study's classes include large empty spaces, such as those of vessels or cysts."""

from collections import Counter
from dataclasses import replace

from svgpcr.annotations.raster import rasterize
from svgpcr.features.extractor import Extractor
from svgpcr.features.spec import FeatureSpec
from svgpcr.progress import Progress, tracked
from svgpcr.slides.tissue import HALF_COVER
from svgpcr.study.survey import Survey

LEAST_SHARE = 1 / 3
"""Of what is drawn as a class. Less is the tears and ducts that a quick outline takes in."""


def with_drawn_lumina(extractor: Extractor, survey: Survey, progress: Progress) -> FeatureSpec:
    """The extractor's spec, with lumina as tissue if they make up much of some class."""
    on_lumina, drawn = Counter[str](), Counter[str]()
    for surveyed in tracked(survey.slides, "Looking at the slides", progress):
        header, tissue = surveyed.slide.header, extractor.inspect(surveyed.slide).tissue
        whole, cell_um2 = tissue.box, (tissue.grid.cell_px * header.mpp) ** 2
        lumina = (tissue.with_lumina().cover > HALF_COVER) & (tissue.cover <= HALF_COVER)
        cells = whole.trimmed(lumina)
        for name, area in (each for areas in surveyed.drawn.values() for each in areas.items()):
            drawn[name] += round(area.area * header.mpp**2)
            if not (box := cells & tissue.grid.covering(area.bounds)).is_empty:
                inside = rasterize([area], tissue.grid, box) > 0
                on_lumina[name] += round(lumina[box.within(whole)][inside].sum() * cell_um2)
    if any(area_um2 > LEAST_SHARE * drawn[name] for name, area_um2 in on_lumina.items()):
        return replace(extractor.spec, tissue_finder="lumina")
    return extractor.spec
