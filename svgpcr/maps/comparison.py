"""A slide against its model's training slides, in focus, scale, features and doubt."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np
import torch
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry
from torch import Tensor

from svgpcr.cache import cache_key
from svgpcr.features.extractor import Extractor
from svgpcr.maps.identity import Identity
from svgpcr.maps.verdict import Comparison
from svgpcr.progress import Progress, tracked
from svgpcr.sampling.cells import CellSample
from svgpcr.slides.detail import PROFILE_LENGTH, patch_centres, profiles_of, read_patches
from svgpcr.slides.slide import Slide, content_key
from svgpcr.study.survey import Survey
from svgpcr.trained.baseline import Baseline, Detail
from svgpcr.trained.head import Head
from svgpcr.trained.model import TissueModel

Floats = NDArray[np.float64]

SOUND = 1, 0
CONDITIONS = {
    "sound": SOUND,
    "soft": (1, 0.35),
    "blurred": (1, 1.5),
    "doubled": (2, 0),
    "halved": (0.5, 0),
}
"""How the training slides are looked at: the zoom, and the blur in µm."""
MOST_SLIDES = 12
"""Of the training slides, for their detail."""
LEAST_SPREAD = 0.05
"""Each value of a profile is taken to vary this much between slides, however alike those seen."""
LEAST_PATCHES = 3
OUT_OF_FOCUS = 0.7
"""How far a patch's profile must have gone, from the sound one towards the blurred one."""
LEAST_SEPARATION = 3.0
"""Between those two, in deviations."""
LEAST_EVIDENCE = 1.0
"""Twice the log of the likelihood ratio."""
CLOSE_CALL = 0.2
"""The classifier wavers where its two likeliest classes are within this of each other."""
SQUARE_UM = 128.0
"""Cells in different squares of this side are taken to be independent."""
DEVIATION_FLOOR = 0.05
"""As a share of the largest. Among few training cells, the last components hardly vary."""
LEAST_SHIFT, TIMES_USUAL_SHIFT = 0.17, 2.0
"""A slide is novel if its mean features have shifted by more than both."""
SMALL_MM2 = 0.06
"""The mean of less tissue than this is noisy, and so may lie further off."""


def is_unsure(probabilities: Tensor) -> Tensor:
    """(..., class) to (...)."""
    best, second = probabilities.topk(2).values.unbind(-1)
    return best - second < CLOSE_CALL


def fit_baseline(
    model: TissueModel, survey: Survey, sample: CellSample, extractor: Extractor, progress: Progress
) -> Baseline:
    features = sample.data.features
    mean, deviation = features.mean(axis=0), features.std(axis=0)
    deviation = deviation.clip(min=DEVIATION_FLOOR * deviation.max() + 1e-6)
    some = torch.from_numpy(features[:: len(features) // 5000 + 1])
    slides = [one.slide for one in survey.slides][:: -(-len(survey.slides) // MOST_SLIDES)]
    return Baseline(
        slides=len(survey.slides),
        detail=_fit_detail(slides, extractor, progress),
        mean=mean.tolist(),
        deviation=deviation.tolist(),
        usual_shift=_usual_shift((features - mean) / deviation, survey, sample),
        unsure=float(is_unsure(Head(model).balanced(some)).float().mean()),
    )


def compare(
    model: TissueModel, tally: Floats, identity: Identity, extractor: Extractor
) -> Comparison | None:
    """The scale is judged on the whole slide, and all else on what was mapped.

    `tally` is the sum of those that a `Scorer` gave, times the area of a cell in mm².
    """
    if (baseline := model.baseline) is None:
        return None
    area_mm2, means = tally[0], tally / (tally[0] or 1)
    shift = np.mean(((means[2:] - baseline.mean) / baseline.deviation) ** 2)
    limit = max(LEAST_SHIFT, TIMES_USUAL_SHIFT * baseline.usual_shift)
    detail, profiles = baseline.detail, partial(_profiles, identity.slide, extractor)
    return Comparison(
        training_slides=baseline.slides,
        out_of_focus=_out_of_focus(detail, profiles(identity.region)[0]) if detail else 0,
        zoom=_zoom(detail, profiles()[0]) if detail else 1,
        novelty=float(shift / limit * min(1, area_mm2 / SMALL_MM2)),
        unsure=float(means[1]),
        usually_unsure=baseline.unsure,
    )


def _usual_shift(standard: Floats, survey: Survey, sample: CellSample) -> float:
    """Only products of different squares count, or a few dabs would pass for an odd slide."""
    patients = [one.patient or content_key(one.slide) for one in survey.slides]
    patient = np.unique(patients, return_inverse=True)[1][sample.slide]
    totals, counts = _sums(standard, patient), np.bincount(patient)
    shifts = []
    for index in np.unique(sample.slide):
        here = np.flatnonzero(sample.slide == index)
        side_px, own = SQUARE_UM / survey.slides[index].slide.header.mpp, patient[here[0]]
        square = np.unique(sample.base_xy[here] // side_px, axis=0, return_inverse=True)[1].ravel()
        if square.any() and counts[own] < len(standard):
            others = -totals[own] / (len(standard) - counts[own])  # All cells sum to 0.
            sums, sizes = _sums(standard[here] - others, square), np.bincount(square)
            products = sums.sum(axis=0) ** 2 - (sums**2).sum(axis=0)
            shifts.append(products.mean() / (sizes.sum() ** 2 - (sizes**2).sum()))
    return max(0.0, float(np.median(shifts or [0])))


def _sums(rows: Floats, group: NDArray[np.int64]) -> Floats:
    return np.column_stack([np.bincount(group, column) for column in rows.T])


def _fit_detail(slides: Sequence[Slide], extractor: Extractor, progress: Progress) -> Detail | None:
    medians, residuals = [], []
    for slide in tracked(slides, "Measuring focus and scale", progress):
        profiles = _profiles(slide, extractor, None, list(CONDITIONS.values()))
        if profiles.shape[1] >= LEAST_PATCHES:
            medians.append(np.median(profiles, axis=1))
            residuals.append(profiles[0] - medians[-1][0])
    if not medians:
        return None
    means = np.mean(medians, axis=0)
    between, within = np.concatenate(medians - means), np.concatenate(residuals)
    return Detail(
        **dict(zip(CONDITIONS, means.round(4).tolist(), strict=True)),
        between_slides=(between.T @ between / len(between)).round(6).tolist(),
        within_slides=(within.T @ within / len(within)).round(6).tolist(),
    )


def _out_of_focus(detail: Detail, profiles: Floats) -> float:
    """The share of the patches, by Fisher's discriminant between sound and blurred ones."""
    blur = np.subtract(detail.blurred, detail.sound)
    axis = np.linalg.solve(_covariance(detail, patches=1), blur)
    # On slides that are coarse to begin with, blur changes less than the tissue itself does.
    if len(profiles) < LEAST_PATCHES or axis @ blur < LEAST_SEPARATION**2:
        return 0
    return float(np.mean((profiles - detail.sound) @ axis > OUT_OF_FOCUS * (axis @ blur)))


def _zoom(detail: Detail, profiles: Floats) -> float:
    """2 or 0.5 if the slide is clearly most like the training slides at that zoom; else 1."""
    if len(profiles) < LEAST_PATCHES:
        return 1
    means = [detail.doubled, detail.halved, detail.sound, detail.soft, detail.blurred]
    gaps = np.median(profiles, axis=0) - means
    distance = np.sum(gaps.T * np.linalg.solve(_covariance(detail, len(profiles)), gaps.T), axis=0)
    distance[:2] += LEAST_EVIDENCE
    return (2, 0.5, 1, 1, 1)[distance.argmin()]


def _covariance(detail: Detail, patches: int) -> Floats:
    """Of the profile of so many patches of a new slide."""
    floor = LEAST_SPREAD**2 * np.eye(PROFILE_LENGTH)
    return np.asarray(floor + detail.between_slides + np.divide(detail.within_slides, patches))


def _profiles(
    slide: Slide,
    extractor: Extractor,
    region: BaseGeometry | None = None,
    conditions: Sequence[tuple[float, float]] = (SOUND,),
) -> Floats:
    """(condition, patch, value)."""
    seen = slide.fingerprint, slide.header.mpp, slide.header.frame
    key = cache_key("detail", *seen, region and region.wkb, conditions)
    if (stored := extractor.cache.get(key)) is None:
        centres = patch_centres(slide, extractor.inspect(slide).tissue, region)
        patches = cache(partial(read_patches, slide, centres))
        stored = np.array([profiles_of(patches(zoom), blur) for zoom, blur in conditions]).tobytes()
        extractor.cache.put(key, stored)
    return np.frombuffer(stored).reshape(len(conditions), -1, PROFILE_LENGTH)
