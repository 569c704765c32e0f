"""Can the model draw as each person does? The paper's Table 3 and Figure 4.

The regions that several people drew are held out, and every person's drawing of them is predicted
from their confusion matrix.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from svgpcr.annotations.geometry import polygons_of
from svgpcr.errors import StudyError
from svgpcr.maps.dice import class_dice, dice_of, shapes_of
from svgpcr.maps.tissue_map import TissueMap
from svgpcr.model.votes import Floats
from svgpcr.slides.slide import Pixels
from svgpcr.study.survey import SlideSurvey, Survey
from svgpcr.workflows.evaluate.cross_validation import CrossValidation, Trained
from svgpcr.workflows.evaluate.figures import Canvas
from svgpcr.workflows.evaluate.roles import Roles
from svgpcr.workflows.evaluate.splits import (
    Fold,
    drawn_area,
    hold_out,
    is_trainable,
    only,
    shared_areas,
    shared_halves,
)

SLIVER_UM2 = 50.0**2
PICTURE_PX = 384
PICTURE_UM = 600.0
PEOPLE_A_FOLD, MOST_PICTURED = 2, 4


@dataclass(frozen=True)
class AnnotatorDice:
    """Dice against one person's held-out drawing: overall, and then for each class."""

    imitated: Floats
    """Of the prediction as that person."""
    plain: Floats


@dataclass(frozen=True)
class Imitation:
    people: Mapping[str, AnnotatorDice]
    truth: Floats | None
    """The plain prediction against the true drawing of the same regions, where there is one."""
    pictures: Sequence[Mapping[str, Pixels]]
    """Rows of titled pictures."""


def in_halves(cv: CrossValidation, roles: Roles) -> Iterator[tuple[Survey, Trained]]:
    """Each half of the shared regions, and a model trained without it, as in the paper."""
    for number, half in enumerate(shared_halves(only(cv.survey, roles.crowd)), 1):
        part = cv.within(f"Shared regions {number} of 2")
        fold = hold_out(cv.survey, half, cv.gap_px)
        train = only(fold.train, roles.crowd)
        if not is_trainable(train, roles.crowd):
            raise StudyError("Too little is drawn away from the shared regions to learn from.")
        yield fold.test, part.fit(train, part.sample(train, ["svgpcr"]), "svgpcr")


def in_folds(
    cv: CrossValidation, roles: Roles, folds: Sequence[Fold], trained: Sequence[Trained]
) -> Iterator[tuple[Survey, Trained]]:
    """The shared regions of each fold's patients, and the model that never saw those patients."""
    shared = shared_areas(only(cv.survey, roles.crowd))
    for fold, each in zip(folds, trained, strict=True):
        yield hold_out(fold.test, shared, cv.gap_px).test, each


def imitate(
    cv: CrossValidation, roles: Roles, held_out: Iterable[tuple[Survey, Trained]]
) -> Imitation:
    n_classes, truth = len(cv.survey.classes), roles.truth
    areas: dict[str, Floats] = defaultdict(lambda: np.zeros((2, n_classes, n_classes + 1)))
    pictures: dict[str, Mapping[str, Pixels]] = {}
    for test, trained in held_out:
        slides, mapper = only(test, {*roles.crowd, truth or ""}).slides, cv.mapper([trained])
        largest = max(slides, key=lambda slide: drawn_area(slide).area, default=None)
        for slide in slides:
            (plain,) = cv.maps(mapper, slide)
            for person in slide.drawn:
                both = cv.compare(slide, person, [trained.drawn_by(person, plain), plain])
                areas[person] += np.stack([each.confusion(n_classes) for each in both])
            if slide is largest and len(pictures) < MOST_PICTURED:
                pictures.update(_pictures(slide, plain, trained, truth, shown=set(pictures)))
    if not areas.keys() & set(roles.crowd):
        raise StudyError("No shared region could be held out.")
    # Someone who drew next to the shared regions, and strayed in by a sliver, is not rated on it.
    least_um2 = min(SLIVER_UM2, *sorted(areas[one][0].sum() for one in roles.crowd)[-2:])
    rated = [person for person in sorted(areas) if areas[person][0].sum() >= least_um2]
    people = {person: AnnotatorDice(*_dice(areas[person])) for person in rated}
    reference = people.pop(truth or "", None)
    return Imitation(
        people, reference.plain if reference else None, list(pictures.values())[:MOST_PICTURED]
    )


def _dice(areas: Floats) -> Floats:
    """(map, drawn, mapped) to (map, 1 + class). The overall Dice pools the classes' areas."""
    both = np.trace(areas, axis1=1, axis2=2)
    overall = dice_of(both, areas.sum(axis=(1, 2)), areas[..., :-1].sum(axis=(1, 2)))
    return np.column_stack([overall, class_dice(areas)])


def _pictures(
    slide: SlideSurvey, plain: TissueMap, trained: Trained, truth: str | None, shown: set[str]
) -> Iterator[tuple[str, dict[str, Pixels]]]:
    """The largest region, for the people whose learnt habits are the most lopsided.

    They are chosen without a look at how well they are predicted.
    """
    region = max(polygons_of(drawn_area(slide)), key=lambda polygon: polygon.area)
    middle = region.point_on_surface().buffer(PICTURE_UM / 2 / plain.mpp, cap_style="square")
    view = region & middle
    canvas = Canvas.of(slide.slide, view.bounds, PICTURE_PX, plain.colors)
    common = {"Tissue": canvas.pixels}
    if truth and truth in slide.drawn:
        common[f"{truth} drew (truth)"] = canvas.painted(slide.drawn[truth])
    common["Plain prediction"] = canvas.painted(shapes_of(plain))
    people = [
        person
        for person, shapes in slide.drawn.items()
        if person not in {truth, *shown} and view.intersects(list(shapes.values())).any()
    ]
    people.sort(key=lambda person: -np.ptp(trained.habit_of(person).sum(axis=1)))
    for person in people[:PEOPLE_A_FOLD]:
        own = {
            f"{person} drew": canvas.painted(slide.drawn[person]),
            f"Predicted as {person}": canvas.painted(shapes_of(trained.drawn_by(person, plain))),
        }
        yield person, common | own
