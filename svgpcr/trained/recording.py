"""Notes down, at the end of training, all that the report will need of the study."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph
from shapely.geometry.base import BaseGeometry

from svgpcr.model.interface import Fit, TrainingSet
from svgpcr.model.intervals import BY_SAID, BY_TRUE, intervals
from svgpcr.study.survey import Survey
from svgpcr.trained.examples import pictured_examples
from svgpcr.trained.record import CrowdRecord, Pair, Work

if TYPE_CHECKING:
    from svgpcr.sampling.cells import CellSample

CURVE_POINTS = 200
APART_UM = 32
"""Outlines that are nearer to each other than this lie in one region."""


def record_crowd(
    survey: Survey,
    sample: "CellSample",
    fit: Fit,
) -> CrowdRecord:
    """Runs in every training, so it works from the sample and reads only a few thumbnails."""
    data = sample.data
    truth = fit.true_label_proba * data.weight[:, None]
    cells = data.votes.confusion_counts(truth)
    purity = cells / cells.sum(axis=2, keepdims=True).clip(1e-9)
    (low, high), (purity_low, purity_high) = (
        intervals(data, fit.true_label_proba, rate, axis, sample.slide)
        for rate, axis in ((fit.reliability, BY_TRUE), (purity, BY_SAID))
    )
    return CrowdRecord(
        classes=survey.classes,
        annotators=survey.annotators,
        experts=survey.experts,
        mix=_listed(truth.sum(axis=0) / truth.sum(), 6),
        reliability=_listed(np.clip(fit.reliability, 0, 1), 6),
        low=_listed(np.clip(low, 0, 1), 4),
        high=_listed(np.clip(high, 0, 1), 4),
        cells=_listed(cells, 1),
        regions=regions_met(data, fit.true_label_proba).tolist(),
        shared=_listed(shared_share(data), 4),
        pairs=tuple(pairs(data)),
        work=tuple(_work(survey)),
        curve=_listed(fit.curve[:: len(fit.curve) // CURVE_POINTS + 1], 5),
        warnings=survey.warnings,
        examples=tuple(pictured_examples(survey, sample, fit)),
        study=survey.name,
        trained_on=date.today(),
        used_share=round(sample.coverage.used_share, 6),
        fills=tuple(sample.coverage.fills.tolist()),
        purity_low=_listed(np.clip(purity_low, 0, 1), 4),
        purity_high=_listed(np.clip(purity_high, 0, 1), 4),
        correlation=fit.correlation,
        odds=_listed(fit.odds, 6),
    )


def regions_met(data: TrainingSet, truth: NDArray[Any]) -> NDArray[np.int64]:
    """(annotator, true): in how many regions a person labelled a cell that likely is that class."""
    votes = data.votes
    shape = (int(data.region.max()) + 1, votes.n_annotators, votes.n_classes)
    met = (data.region[votes.item], votes.annotator, truth.argmax(1)[votes.item])
    distinct = np.unique(np.ravel_multi_index(met, shape)) % (shape[1] * shape[2])
    return np.bincount(distinct, minlength=shape[1] * shape[2]).reshape(shape[1:])


def shared_share(data: TrainingSet) -> NDArray[np.float64]:
    """(annotator,): the share of a person's cells that somebody else labelled too."""
    votes = data.votes
    weight = data.weight[votes.item]
    is_shared = np.bincount(votes.item)[votes.item] > 1
    shared = np.bincount(votes.annotator, weight * is_shared, votes.n_annotators)
    return np.asarray(shared / np.bincount(votes.annotator, weight, votes.n_annotators).clip(1e-9))


def pairs(data: TrainingSet) -> Iterator[Pair]:
    """Agreement of every two people who overlap, as products of sparse (item, annotator) tables."""
    votes = data.votes

    def table(chosen: NDArray[np.bool_]) -> Any:
        entries = (np.ones(chosen.sum()), (votes.item[chosen], votes.annotator[chosen]))
        return sparse.csc_array(entries, shape=(votes.n_items, votes.n_annotators))

    def together(first: Any, second: Any) -> Any:
        return (first.T @ second.multiply(data.weight[:, None])).toarray()

    said = [table(votes.label == label) for label in range(votes.n_classes)]
    voted = table(votes.label >= 0)
    cells, both = (voted.T @ voted).toarray(), together(voted, voted).clip(1e-9)
    same = sum(together(one, one) for one in said) / both
    by_chance = sum(share * share.T for share in (together(one, voted) / both for one in said))
    shares = np.stack([same, by_chance], axis=-1).clip(0, 1).round(4)
    for first, second in np.argwhere(np.triu(cells, 1)).tolist():
        yield Pair(first, second, int(cells[first, second]), *shares[first, second].tolist())


def _work(survey: Survey) -> Iterator[Work]:
    place = {name: index for index, name in enumerate(survey.annotators)}
    for slide in survey.slides:
        pixel_mm2 = (slide.slide.header.mpp / 1000) ** 2
        for annotator, drawn in slide.drawn.items():
            shapes = [drawn.get(name, shapely.MultiPolygon()) for name in survey.classes]
            yield Work(
                slide=slide.name,
                patient=slide.patient,
                annotator=place[annotator],
                area_mm2=_listed(shapely.area(shapes) * pixel_mm2, 8),
                outlines=tuple(shapely.get_num_geometries(shapes).tolist()),
                regions=_separate_places(shapes, APART_UM / slide.slide.header.mpp),
            )


def _separate_places(shapes: Sequence[BaseGeometry], apart_px: float) -> int:
    corners = shapely.bounds(shapely.get_parts(shapes)) + np.array([-1, -1, 1, 1]) * apart_px / 2
    boxes = shapely.box(*corners.T)
    touching = shapely.STRtree(boxes).query(boxes)
    graph = sparse.coo_array((np.ones(touching.shape[1]), tuple(touching)))
    return int(csgraph.connected_components(graph, return_labels=False))


def _listed(values: Any, decimals: int) -> Any:
    return np.asarray(values, dtype=float).round(decimals).tolist()
