"""From corrections to a refined model. Live refinement and a fresh training both come this way."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import safetensors.torch
import shapely
import torch
from numpy.typing import NDArray
from shapely import Polygon
from torch import Tensor
from torch.nn.functional import one_hot

from svgpcr.annotations import limits
from svgpcr.annotations.geometry import polygons_of
from svgpcr.annotations.text import folded
from svgpcr.cache import Cache, cache_key
from svgpcr.errors import StudyError
from svgpcr.features.extractor import Extractor
from svgpcr.features.store import FeatureStore
from svgpcr.grid import Box, Grid
from svgpcr.model.refinement import Examples, fit_refinement, log_odds
from svgpcr.options import RunOptions
from svgpcr.progress import Progress, silent, tracked
from svgpcr.slides.slide import content_key
from svgpcr.study.colors import distinct_colors
from svgpcr.study.corrections import Corrections
from svgpcr.trained.corrected import CorrectedArea, slide_number
from svgpcr.trained.head import Head
from svgpcr.trained.model import TissueModel

CELLS_A_STROKE = 8, 96
"""A stroke teaches with one cell in four, within these bounds."""
CELLS_A_SLIDE = 4096
ANCHOR_WEIGHT = 0.25
"""The model's own prototypes hold it to its old answers, each this much beside a corrected cell."""
NEW_PROTOTYPES = 64


@dataclass(frozen=True)
class Taught:
    """Corrections, with the cells under them."""

    corrections: Corrections
    features: Mapping[str, Tensor]
    """By class, (cell, component)."""

    @classmethod
    def of(cls, corrections: Corrections, store: FeatureStore) -> "Taught":
        cells = {
            name: np.concatenate([_cells_in(stroke, store.grid) for stroke in polygons_of(area)])
            for name, area in corrections.areas.items()
        }
        every = sum(map(len, cells.values())) // CELLS_A_SLIDE + 1
        features = {}
        for name, cell_xy in cells.items():
            boxes = (Box(x, y, x + 1, y + 1) for x, y in cell_xy[::every].tolist())
            on_tissue = [store.slide.has_tissue(store.grid, box).item() for box in boxes]
            features[name] = store.at(cell_xy[::every][on_tissue])
        return cls(corrections, features)


def refine(
    model: TissueModel,
    corrections: Sequence[Corrections],
    run: RunOptions = RunOptions(),
    cache: Cache | None = None,
    progress: Progress = silent,
) -> TissueModel:
    """`model`, once it has learnt from one person's `corrections`. Its maps follow them exactly."""
    extractor = Extractor(model.features, run, cache)
    return refined(model, described(model, corrections, extractor, progress))


def described(
    model: TissueModel, corrections: Sequence[Corrections], extractor: Extractor, progress: Progress
) -> list[Taught]:
    """The cells are cached, so a slide's pixels are read only after its corrections change."""
    taught = []
    for one in tracked([one for one in corrections if one.areas], "Reading corrections", progress):
        store = FeatureStore(extractor, one.slide, model.projection)
        drawn = [(name, area.wkb) for name, area in one.areas.items()]
        key = cache_key("corrections", model.hash, store.slide.key, drawn)
        if stored := extractor.cache.get(key):
            cells = safetensors.torch.load(stored)
            taught.append(Taught(one, {name: cells[str(at)] for at, name in enumerate(one.areas)}))
        else:
            taught.append(Taught.of(one, store))
            cells = {str(at): each for at, each in enumerate(taught[-1].features.values())}
            extractor.cache.put(key, safetensors.torch.save(cells))
    return taught


@torch.no_grad()
def refined(model: TissueModel, taught: Sequence[Taught]) -> TissueModel:
    """The result does not depend on the order in which strokes were drawn, or slides are given."""
    taught = sorted(taught, key=lambda one: content_key(one.corrections.slide))
    lessons = [(name, rows) for one in taught for name, rows in one.features.items() if len(rows)]
    if not lessons:
        return model
    label_of, colors = _classes(model, taught)
    classes, added = tuple(colors), len(colors) - len(model.classes)
    class_weights = (*model.class_weights, *[float(np.mean(model.class_weights))] * added)
    areas = [
        CorrectedArea(
            slide=content_key(one.slide), name=classes[label_of[folded(name)]], wkt=area.wkt
        )
        for one in (each.corrections for each in taught)
        for name, area in one.areas.items()
    ]
    corrections = (*model.corrections, *areas)
    numbers = [
        slide_number(corrections, content_key(one.corrections.slide))
        for one in taught
        for rows in one.features.values()
        for _ in range(len(rows))
    ]
    cells, anchors = torch.cat([rows for _, rows in lessons]), model.novelty.prototypes
    labels = torch.tensor(
        [label_of[folded(name)] for name, rows in lessons for _ in range(len(rows))]
    )
    features = torch.cat([cells, anchors])
    prior = log_odds(Head(model).probabilities(features), len(classes))
    prior += torch.tensor(class_weights).log()
    target = torch.cat([one_hot(labels, len(classes)), prior[len(cells) :].softmax(dim=1)])
    weight = torch.cat([torch.ones(len(cells)), torch.full([len(anchors)], ANCHOR_WEIGHT)])
    spread = anchors.var(dim=0, correction=0).sum().sqrt().clamp(min=1e-3)
    slide = torch.tensor(numbers + [-1] * len(anchors))
    refinement = fit_refinement(Examples(features, slide, prior, target, weight), added, spread)
    # What she has named is no longer unlike all that the model knows.
    unknown = cells[model.novelty.distance(cells) > 0.8]
    prototypes = torch.cat([anchors, unknown[:: len(unknown) // NEW_PROTOTYPES + 1]])
    return replace(
        model,
        classes=classes,
        colors=colors,
        class_weights=class_weights,
        classifier=refinement.tensors(model.classifier),
        novelty=replace(model.novelty, prototypes=prototypes),
        corrections=corrections,
        training_key="",
    )


def _classes(model: TissueModel, taught: Sequence[Taught]) -> tuple[dict[str, int], dict[str, str]]:
    """Each class's index by its folded name, and the colours in that order. New ones come last."""
    names = {folded(name): name for name in model.classes}
    used: dict[str, Counter[str]] = {}
    for name, colors in sorted(
        ((name, one.corrections.colors[name]) for one in taught for name in one.features),
        key=lambda drawn: drawn[0],
    ):
        used.setdefault(names.setdefault(folded(name), name), Counter()).update(colors)
    if len(names) > limits.CLASSES:
        raise StudyError(
            f"The corrections make {len(names):,} classes, above the limit of {limits.CLASSES}. "
            "Delete some, or give them the same class."
        )
    chosen = {name: model.colors.get(name) for name in names.values()}
    return {key: index for index, key in enumerate(names)}, distinct_colors(chosen, used)


def _cells_in(stroke: Polygon, grid: Grid) -> NDArray[np.int64]:
    """(cell, xy), spread evenly over a stroke. Even the smallest has one."""
    area_cells = stroke.area / grid.cell_px**2
    step = max(1, int((area_cells / np.clip(area_cells / 4, *CELLS_A_STROKE)) ** 0.5 + 0.5))
    box = grid.covering(stroke.bounds)
    step = max(step, max(box.shape) // 1000)  # A thin line may span a whole slide.
    lattice = np.mgrid[box.left : box.right : step, box.top : box.bottom : step].reshape(2, -1).T
    inside = lattice[shapely.contains_xy(stroke, grid.to_base(lattice + 0.5))]
    middle = grid.to_cells(shapely.get_coordinates(stroke.point_on_surface()))
    return np.asarray(inside if len(inside) else np.floor(middle), np.int64)
