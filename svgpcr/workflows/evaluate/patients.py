"""Folds of whole patients, so that nobody's tissue is both learnt from and tested on."""

from collections.abc import Collection

import numpy as np

from svgpcr.annotations.text import folded
from svgpcr.slides.slide import content_key
from svgpcr.study.survey import Survey
from svgpcr.workflows.evaluate.splits import Fold, classes_in, is_trainable, only, with_slides

HANDFUL = 4
"""With fewer slides than this, holding out whole ones must leave every class to learn from."""


def names_patients(survey: Survey) -> bool:
    return any(slide.patient for slide in survey.slides)


def patients_of(survey: Survey) -> list[set[str]]:
    """The slides' names, by patient. A slide that names none is a patient of its own.

    Copies of one file under two names are of one patient, whatever they name.
    """
    groups: list[tuple[set[str], set[object]]] = []
    for slide in survey.slides:
        names = {slide.name}
        keys: set[object] = {("file", content_key(slide.slide))}
        keys |= {("patient", folded(slide.patient))} if slide.patient else set()
        for group in [group for group in groups if group[1] & keys]:
            groups.remove(group)
            names, keys = names | group[0], keys | group[1]
        groups.append((names, keys))
    return [names for names, _ in groups]


def by_patient(
    survey: Survey, scored: Collection[str], training: Collection[str], n_folds: int, seed: int
) -> list[Fold]:
    """Deals out the patients on whom the `scored` people drew, into `n_folds` folds at most.

    Where patients are named, a fold that leaves the `training` annotators too little is dropped.
    Where they are not, there are then no folds at all, and the slides may be cut instead.
    """
    scorable = {slide.name for slide in only(survey, scored).slides}
    patients = [names for names in patients_of(survey) if names & scorable]
    order = np.random.default_rng(seed).permutation(len(patients))
    folds = []
    for part in np.array_split(order, min(n_folds, len(patients))):
        held = {name for index in part for name in patients[index]}
        train = (slide for slide in survey.slides if slide.name not in held)
        test = (slide for slide in survey.slides if slide.name in held)
        folds.append(Fold(with_slides(survey, train), with_slides(survey, test)))
    if names_patients(survey):
        return [fold for fold in folds if is_trainable(fold.train, training)]
    needed = 2 if len(patients) >= HANDFUL else len(classes_in(only(survey, training)))
    kept = min(len(classes_in(only(fold.train, training))) for fold in folds)
    return folds if len(folds) > 1 and kept >= needed else []
