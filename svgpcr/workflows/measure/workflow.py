"""Measuring: stored maps to a row each. No slide is read, and no network is run."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from svgpcr.errors import OptionError
from svgpcr.maps.areas import Areas
from svgpcr.maps.identity import TISSUE
from svgpcr.maps.stored import StoredMap
from svgpcr.maps.verdict import Evidence, Verdict, judge
from svgpcr.progress import Progress, silent, tracked
from svgpcr.slides.names import as_unicode
from svgpcr.study.study import Study
from svgpcr.workflows.measure.intervals import LEAST_PATIENTS, read_errors, share_margins
from svgpcr.workflows.measure.ratios import parse_ratios
from svgpcr.workflows.measure.results import TOTALS, Measured, Measurements
from svgpcr.workflows.measure.within import Within, shapes_within


def measure(
    maps: Sequence[StoredMap],
    within: Path | str | None = None,
    ratios: Mapping[str, str] | Iterable[str] | str = (),
    study: Study | None = None,
    evaluation: Path | None = None,
    progress: Progress = silent,
) -> Measurements:
    if not maps:
        raise OptionError("There is no map to measure. Map the slides first.")
    classes = tuple(dict.fromkeys(name for one in maps for name in one.areas.classes_mm2))
    parsed = parse_ratios(ratios, [*TOTALS, *classes])
    shape_of = None if within is None else shapes_within(within, study)
    margins = cache(partial(share_margins, read_errors(evaluation) if evaluation else []))
    rows, outline = [], None if within is None else as_unicode(within)
    for stored in tracked(maps, "Measuring", progress):
        areas, verdict = _areas(stored, shape_of, outline)
        is_part = within or stored.mark.get("region")
        is_plain = stored.mark["kind"] == TISSUE and not (is_part or stored.mark.get("as"))
        known = margins(stored.mark.get("model"), tuple(stored.areas.classes_mm2))
        patient = _patient(stored, study or stored.study)
        rows.append(Measured(stored, patient, areas, known if is_plain else {}, verdict))
    if within is not None and not any(row.areas for row in rows):
        raise OptionError(
            f"No slide has an outline for --within {within}. Give the name of a class that is "
            "drawn in the study, or a GeoJSON file."
        )
    warnings = tuple(_warnings(rows, evaluation))
    return Measurements(rows, classes, parsed, outline, warnings)


def _areas(
    stored: StoredMap, shape_of: Within | None, within: str | None
) -> tuple[Areas | None, Verdict]:
    """And their verdict: the whole map's, with any doubts about the part that is measured."""
    verdict = stored.verdict()
    if shape_of is None:
        return stored.areas, verdict
    if (shape := shape_of(stored)) is None:
        missing = f"The slide has no outline for {within}, so nothing was measured."
        return None, verdict.with_doubts([missing])
    areas = stored.areas_within(shape)
    inside = [f"Within {within}: {reason}" for reason in judge(Evidence(areas)).doubts]
    if stored.region and (shape - stored.region).area > 0.01 * shape.area:
        inside.append(f"Part of {within} lies outside the region that was mapped.")
    return areas, verdict.with_doubts(inside)


def _patient(stored: StoredMap, study: Study | None) -> str | None:
    return study.config.patient_of(stored.slide) if study else None


def _warnings(rows: Sequence[Measured], evaluation: Path | None) -> Iterator[str]:
    if len(models := {row.stored.mark.get("model") for row in rows}) > 1:
        yield f"The maps are from {len(models)} models. The column `model` tells them apart."
    if evaluation and not any(row.margins for row in rows):
        yield (
            f"The shares have no intervals. Those are for whole slides, and need {LEAST_PATIENTS} "
            f"patients or more whose slides the truth drew in full, scored in that evaluation "
            "with this model or by cross-validation."
        )
    if any(row.areas and math.isnan(row.areas.unclassified_mm2) for row in rows):
        yield "Some maps have no label image, so their unclassified tissue cannot be placed."
