"""The work plan: squares of tissue from the slides in turn, of which everyone shares a third."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import shapely

from svgpcr.cache import Cache
from svgpcr.errors import SlideError
from svgpcr.grid import Box, Grid
from svgpcr.options import SuggestOptions
from svgpcr.progress import Progress
from svgpcr.sampling.regions import spread_regions
from svgpcr.slides.prepared import cached_inspection
from svgpcr.slides.slide import Slide
from svgpcr.slides.tissue import TissueMask
from svgpcr.study.study import Study
from svgpcr.study.survey import Survey

SHARED = 1 / 3

Place = tuple[str, Box]


@dataclass(frozen=True)
class Task:
    slide: str
    annotator: str
    box: Box
    """In base pixels."""
    reason: str


def work_plan(
    study: Study,
    survey: Survey,
    team: Sequence[str],
    options: SuggestOptions,
    seed: int,
    cache: Cache,
    progress: Progress,
    on_unreadable: Callable[[str, SlideError], None],
) -> list[Task]:
    """Undrawn tissue goes first. Nobody is sent back to what she has drawn herself."""
    drawn = {slide.name: slide.drawn for slide in survey.slides}

    def tissue(slide: Slide) -> TissueMask:
        return cached_inspection(slide, cache).tissue

    def squares(count: int, taken: Sequence[Place]) -> list[Place]:
        by_slide: dict[str, list[Box]] = {}
        for slide, box in taken:
            by_slide.setdefault(slide, []).append(box)
        side_um = options.region_um
        return spread_regions(
            study, count, side_um, seed, by_slide, progress, on_unreadable, tissue
        )

    def has_drawn(person: str, place: Place) -> bool:
        square = shapely.box(*Grid(1).bounds(place[1]))
        shapes = list(drawn.get(place[0], {}).get(person, {}).values())
        return bool(sum((shape & square).area for shape in shapes) > square.area / 2)

    n_shared = math.ceil(SHARED * options.regions) if len(team) > 1 else 0
    wanted = n_shared + (options.regions - n_shared) * len(team)
    undrawn = squares(wanted, _outlined(survey))
    free = undrawn + (squares(wanted * len(team), undrawn) if len(undrawn) < wanted else [])
    shared, free = free[:n_shared], free[n_shared:]
    given = {one: [place for place in shared if not has_drawn(one, place)] for one in team}
    for turn in range(options.regions):
        for person in (one for one in team if len(given[one]) == turn):
            if place := next((each for each in free if not has_drawn(person, each)), None):
                free.remove(place)
                given[person].append(place)

    def reason(place: Place) -> str:
        if place in shared:
            return "to measure reliability"
        return "new tissue" if place in undrawn else "second opinion"

    return [Task(at[0], person, at[1], reason(at)) for person in team for at in given[person]]


def _outlined(survey: Survey) -> list[Place]:
    return [
        (slide.name, Grid(1).covering(part.bounds))
        for slide in survey.slides
        for shapes in slide.drawn.values()
        for part in shapely.get_parts(list(shapes.values()))
    ]
