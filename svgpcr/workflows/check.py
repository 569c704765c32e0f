"""Who drew how much of what, and what was left out, before any training."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from svgpcr.display import data_frame, notebook_html
from svgpcr.errors import SvgpcrError
from svgpcr.progress import Progress, silent
from svgpcr.study.study import Study
from svgpcr.study.survey import Survey, survey
from svgpcr.study.warnings import listed, too_few_classes

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Checked:
    survey: Survey
    warnings: tuple[str, ...]
    errors: tuple[str, ...]
    """One for each slide that was left out because it, or a file of its, cannot be read."""

    def __repr__(self) -> str:
        found = self.survey
        return (
            f"<Checked: {len(found.annotators)} annotator(s) on {len(found.slides)} slide(s), "
            f"{len(self.warnings)} warning(s), {len(self.errors)} error(s)>"
        )

    def _repr_html_(self) -> str:
        notes = [*self.errors, *self.warnings]
        return notebook_html(f"Study {self.survey.name}", self.table(), notes)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each slide, annotator and class. Without a pixel size there are no mm²."""
        sizes = {slide.name: slide.slide.header.known_mpp for slide in self.survey.slides}
        rows = (
            (slide, annotator, name, area, area * mpp**2 / 1e6 if (mpp := sizes[slide]) else None)
            for slide, drawn in self.areas_px().items()
            for annotator, areas in drawn.items()
            for name, area in areas.items()
        )
        return data_frame(["slide", "annotator", "class", "area_px", "area_mm2"], rows)

    def areas_px(self) -> dict[str, dict[str, dict[str, float]]]:
        """By slide, annotator and class, in base pixels."""
        return {
            slide.name: {
                annotator: {name: round(area.area, 2) for name, area in areas.items()}
                for annotator, areas in slide.drawn.items()
            }
            for slide in self.survey.slides
        }

    def table(self) -> list[list[str]]:
        """A header, then each person's slides and area of each class."""
        found = self.survey
        sizes = {slide.name: slide.slide.header.known_mpp for slide in found.slides}
        in_mm = all(sizes.values())
        slides: dict[str, int] = defaultdict(int)
        totals: dict[tuple[str, str], float] = defaultdict(float)
        for slide, drawn in self.areas_px().items():
            scale = (sizes[slide] or 1) ** 2 if in_mm else 1
            for annotator, areas in drawn.items():
                slides[annotator] += 1
                for name, area in areas.items():
                    totals[annotator, name] += area * scale / 1e6
        unit = "mm²" if in_mm else "Mpx"
        rows = [["Annotator", "Slides", *(f"{name} ({unit})" for name in found.classes)]]
        for annotator in found.annotators:
            drew = [totals.get((annotator, name)) for name in found.classes]
            rows.append(
                [
                    annotator + " (expert)" * (annotator in found.experts),
                    str(slides[annotator]),
                    *("-" if area is None else f"{area:,.4f}" for area in drew),
                ]
            )
        return rows


def check(study: Study, experts: Sequence[str] = (), progress: Progress = silent) -> Checked:
    errors: list[SvgpcrError] = []
    found = survey(study, experts, progress, on_unreadable=errors.append)
    warnings = list(found.warnings)
    if unscaled := [slide.name for slide in found.slides if slide.slide.header.known_mpp is None]:
        warnings.append(
            f"No pixel size is in the header of {listed(unscaled, 3)}. "
            "Train with --mpp, or give it in slides.csv."
        )
    if not errors and (obstacle := too_few_classes(found.classes)):
        warnings.append(obstacle)
    return Checked(found, tuple(warnings), tuple(map(str, errors)))
