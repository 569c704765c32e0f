"""The few pieces of tissue that a report shows, with what each person drew on them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from svgpcr.annotations.raster import rasterize
from svgpcr.grid import Bounds, Box
from svgpcr.model.interface import Fit
from svgpcr.slides.pixels import thumbnail
from svgpcr.study.survey import Survey
from svgpcr.trained.pictures import labels_png, tissue_jpeg
from svgpcr.trained.record import Example

if TYPE_CHECKING:
    from svgpcr.sampling.cells import CellSample

EXAMPLES = 3
SIDE_UM = 256
SIDE_PX = 256


def pictured_examples(survey: Survey, sample: "CellSample", fit: Fit) -> Iterator[Example]:
    """The squares with the most votes and the richest mix of classes, showing many people."""
    votes, truth = sample.data.votes, fit.true_label_proba
    side_px = np.array([SIDE_UM / one.slide.header.mpp for one in survey.slides])
    places = np.column_stack([sample.slide, sample.base_xy // side_px[sample.slide, None]])
    square = np.unique(places, axis=0, return_inverse=True)[1]
    mix = np.stack([np.bincount(square, column) for column in truth.T], axis=1)
    interest = 1.1 - mix.max(1) / mix.sum(1)
    novelty = np.ones(votes.n_annotators)
    for _ in range(min(EXAMPLES, len(interest))):
        score = interest * np.bincount(square[votes.item], novelty[votes.annotator], len(interest))
        inside = square == score.argmax()
        interest[score.argmax()] = -1
        novelty[votes.annotator[inside[votes.item]]] /= 4
        yield _example(survey, sample, truth, inside)


def _example(
    survey: Survey,
    sample: "CellSample",
    truth: NDArray[Any],
    inside: NDArray[np.bool_],
) -> Example:
    index = sample.slide[inside][0]
    slide = survey.slides[index]
    header = slide.slide.header
    mpp = header.mpp
    bounds = _square_around(sample.base_xy[inside], SIDE_UM / mpp, header.bounds)
    pixels, grid = thumbnail(slide.slide, bounds, SIDE_PX)
    box = Box(0, 0, pixels.shape[1], pixels.shape[0])
    drawn = {}
    for annotator, shapes in slide.drawn.items():
        label = np.array([0, *(survey.classes.index(name) + 1 for name in shapes)], np.uint8)
        labels = label[rasterize(list(shapes.values()), grid, box)]
        if labels.any():
            drawn[survey.annotators.index(annotator)] = labels
    on_slide = sample.slide == index
    consensus = _spread(grid.to_cells(sample.base_xy[on_slide]), truth[on_slide], box)
    consensus *= np.any(list(drawn.values()), axis=0)
    colors = [survey.colors[name] for name in survey.classes]
    return Example(
        slide=slide.name,
        bounds=grid.bounds(box),
        width_um=box.width * grid.cell_px * mpp,
        tissue_jpeg=tissue_jpeg(pixels),
        consensus_png=labels_png(consensus, colors),
        drawn_png={annotator: labels_png(labels, colors) for annotator, labels in drawn.items()},
    )


def _square_around(base_xy: NDArray[Any], side_px: float, slide: Bounds) -> Bounds:
    """A square centred on the points, moved and if need be cut to lie on the slide."""
    size = np.minimum(side_px, slide[2:])
    corner = ((base_xy.min(0) + base_xy.max(0) - size) / 2).clip(0, slide[2:] - size)
    left, top, right, bottom = np.concatenate([corner, corner + size]).tolist()
    return left, top, right, bottom


def _spread(pixel_xy: NDArray[Any], truth: NDArray[Any], box: Box) -> NDArray[np.uint8]:
    """The likeliest class of each pixel, blended from the sampled cells around it; 0 if none."""
    visible = ((pixel_xy >= 0) & (pixel_xy < (box.width, box.height))).all(1)
    columns, rows = pixel_xy[visible].astype(int).T
    dots = np.zeros((truth.shape[1], *box.shape), np.float32)
    dots[:, rows, columns] = truth[visible].T
    spacing_px = np.sqrt(box.width * box.height / max(len(rows), 1))
    blurred = np.stack([cv2.GaussianBlur(plane, (0, 0), 0.7 * spacing_px) for plane in dots])
    return np.where(blurred.any(0), blurred.argmax(0) + 1, 0).astype(np.uint8)
