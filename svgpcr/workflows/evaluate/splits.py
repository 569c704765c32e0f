"""Which tissue is held out, and the study that is left to learn from."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.geometry import polygonal, polygons_of
from svgpcr.errors import StudyError
from svgpcr.slides.slide import content_key
from svgpcr.study.survey import SlideSurvey, Survey

Areas = Mapping[str, BaseGeometry]
"""A part of each of some slides, by slide name, in base pixels."""
Gap = Callable[[SlideSurvey], float]
"""How far, in a slide's base pixels, the image around a cell shapes its features."""


@dataclass(frozen=True)
class Fold:
    train: Survey
    test: Survey


def bands(survey: Survey, scored: Collection[str], n_folds: int, gap_px: Gap) -> list[Areas]:
    """Cuts what the `scored` people drew on each slide into bands of equal area.

    They run across or down, whichever leaves more of the scarcest class to learn from.
    """

    def cut(slide: SlideSurvey) -> list[BaseGeometry]:
        drawn = list(slide.drawn.values())
        names = {name for shapes in drawn for name in shapes}
        classes = [shapely.union_all([one.get(name) for one in drawn]) for name in names]

        def least_left(parts: Sequence[BaseGeometry]) -> float:
            barred = [part.envelope.buffer(gap_px(slide), join_style="mitre") for part in parts]
            left = [[(shape - band).area / shape.area for shape in classes] for band in barred]
            return float(np.log(np.add(left, 1e-3)).sum())

        area = shapely.union_all(classes)
        return max((_bands(area, n_folds, axis) for axis in (0, 1)), key=least_left)

    cuts = {slide.name: cut(slide) for slide in only(survey, scored).slides}
    return [{name: parts[fold] for name, parts in cuts.items()} for fold in range(n_folds)]


def shared_areas(crowd: Survey) -> Areas:
    """The regions that two or more people drew."""
    return _gathered(_shared_regions(crowd))


def shared_halves(crowd: Survey) -> list[Areas]:
    """The shared regions, in two sets of about equal area."""
    regions = _shared_regions(crowd)
    areas = np.cumsum([region.area for _, region in regions])
    imbalance = np.abs(areas / areas[-1] - 0.5)
    if imbalance.min() > 0.3:  # One region holds nearly all, so each is cut in two instead.
        cut = [(name, _bands(region, 2, axis=0)) for name, region in regions]
        return [_gathered((name, parts[half]) for name, parts in cut) for half in range(2)]
    middle = imbalance.argmin() + 1
    return [_gathered(regions[:middle]), _gathered(regions[middle:])]


def hold_out(survey: Survey, areas: Areas, gap_px: Gap) -> Fold:
    """Tests on `areas`, and trains on the drawings that lie more than `gap_px` from them."""
    train, test = [], []
    for slide in survey.slides:
        copies = [
            areas[other.name]
            for other in survey.slides
            if other.name in areas and content_key(other.slide) == content_key(slide.slide)
        ]
        # Features are taken over squares, whose corners reach furthest.
        barred = _swept_by_square(shapely.union_all(copies), gap_px(slide))
        train.append(_redrawn(slide, shapely.difference, barred) if copies else slide)
        if slide.name in areas:
            test.append(_redrawn(slide, shapely.intersection, areas[slide.name]))
    return Fold(with_slides(survey, train), with_slides(survey, test))


def only(survey: Survey, people: Collection[str]) -> Survey:
    """The drawings of `people` alone. The classes keep their numbers."""
    slides = (
        replace(slide, drawn={name: slide.drawn[name] for name in slide.drawn if name in people})
        for slide in survey.slides
    )
    return with_slides(survey, slides)


def is_trainable(train: Survey, training_annotators: Collection[str]) -> bool:
    return len(classes_in(only(train, training_annotators))) >= 2


def classes_in(survey: Survey) -> set[str]:
    return {name for slide in survey.slides for shapes in slide.drawn.values() for name in shapes}


def drawn_area(slide: SlideSurvey) -> BaseGeometry:
    return shapely.union_all([shape for one in slide.drawn.values() for shape in one.values()])


def with_slides(survey: Survey, slides: Iterable[SlideSurvey]) -> Survey:
    kept = tuple(slide for slide in slides if slide.drawn)
    people = sorted({name for slide in kept for name in slide.drawn})
    experts = tuple(name for name in survey.experts if name in people)
    return replace(survey, slides=kept, annotators=tuple(people), experts=experts)


def _redrawn(
    slide: SlideSurvey,
    combine: Callable[[BaseGeometry, BaseGeometry], BaseGeometry],
    area: BaseGeometry,
) -> SlideSurvey:
    drawn: dict[str, dict[str, BaseGeometry]] = {}
    for person, shapes in slide.drawn.items():
        for name, shape in shapes.items():
            if (left := polygonal(combine(shape, area))).area:
                drawn.setdefault(person, {})[name] = left
    return replace(slide, drawn=drawn)


def _swept_by_square(area: BaseGeometry, reach_px: float) -> BaseGeometry:
    """Everything within `reach_px` of `area` along both axes, and next to nothing more."""
    slack_px = reach_px / 20
    rings = shapely.get_rings(polygons_of(area.simplify(slack_px)))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    edges = np.stack([points[:-1], points[1:]], axis=1)[ring[:-1] == ring[1:]]
    corners = (reach_px + slack_px) * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    sweeps = shapely.multipoints((edges[:, :, None] + corners).reshape(-1, 8, 2))
    return shapely.union_all([area, *np.atleast_1d(shapely.convex_hull(sweeps))])


def _bands(area: BaseGeometry, count: int, axis: int) -> list[BaseGeometry]:
    """`area` in parts of about equal size, which follow one another along x (0) or y (1)."""

    def band(ends: tuple[float, float]) -> BaseGeometry:
        corners = np.reshape(area.bounds, (2, 2))
        corners[:, axis] = ends
        return polygonal(area & shapely.box(*corners.ravel()))

    steps = np.linspace(area.bounds[axis], area.bounds[axis + 2], 33)
    before = np.cumsum([0, *(band(ends).area for ends in pairwise(steps))])
    cuts = np.interp(np.linspace(0, before[-1], count + 1), before, steps)
    return [band(ends) for ends in pairwise(cuts)]


def _shared_regions(crowd: Survey) -> list[tuple[str, BaseGeometry]]:
    if regions := [(slide.name, one) for slide in crowd.slides for one in slide.shared.regions]:
        return list(regions)
    raise StudyError("No region was drawn by two people who are not experts.")


def _gathered(regions: Iterable[tuple[str, BaseGeometry]]) -> Areas:
    found: dict[str, list[BaseGeometry]] = {}
    for name, region in regions:
        found.setdefault(name, []).append(region)
    return {name: shapely.union_all(parts) for name, parts in found.items()}
