"""Making slides and reading maps, for the tests of prediction."""

import cv2
import numpy as np
import tifffile

from benchmarks.bcss import written_shapes
from svgpcr.annotations.raster import rasterize
from svgpcr.grid import Box, Grid
from svgpcr.maps.tissue_map import TissueMap
from svgpcr.maps.verdict import Comparison
from svgpcr.options import PredictOptions, RunOptions, SlideOptions
from svgpcr.simulate.slide import generate_slide
from svgpcr.slides.local import LocalSlide
from svgpcr.slides.tissue import TissueMask
from svgpcr.trained.model import load_model
from svgpcr.workflows.mapping import Mapper


class NoCache:
    def get(self, key):
        return None

    def put(self, key, value):
        pass


def save(path, pixels, mpp=0.5, **settings):
    """A lossless tiled TIFF."""
    scale = {"resolution": (1e4 / mpp,) * 2, "resolutionunit": "CENTIMETER"} if mpp else {}
    settings.setdefault("photometric", "rgb")
    tifffile.imwrite(path, pixels, tile=(256, 256), metadata=None, **scale, **settings)
    return path


def resized(pixels, factor):
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=method)


def texture(name, shape):
    """Generated tissue of one class: the purest square of a slide, mirrored to fill `shape`."""
    generated = generate_slide(1024, 1024, 0.5, seed=5)
    inside = (generated.truth == generated.classes.index(name) + 1).astype(np.float32)
    purity = cv2.blur(inside, (96, 96), anchor=(0, 0))[:-96, :-96]
    top, left = np.unravel_index(purity.argmax(), purity.shape)
    patch = generated.pixels[top : top + 96, left : left + 96]
    return np.pad(patch, [(0, shape[0] - 96), (0, shape[1] - 96), (0, 0)], "symmetric")


def mapped(model, slide, region=None, options=PredictOptions(), cache=None, mpp=None, **run):
    mapper = Mapper(load_model(model), RunOptions(**run), cache or NoCache())
    return mapper.map(LocalSlide(slide, SlideOptions(mpp=mpp)), options, region)


def painted(path, cells, classes=("stroma", "tumor"), model="0123456789abcdef"):
    """A new slide at 0.5 µm/px, and a sound map of it made with no network.

    `cells` (row, column) are 4 µm wide: 0 for glass, a class from 1, or 255 for unclassified.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    shades = np.random.default_rng(list(bytes(path))).integers(
        150, 220, (*cells.shape, 3), np.uint8
    )
    slide, grid = LocalSlide(save(path, shades.repeat(8, 0).repeat(8, 1))), Grid(8)
    numbers = np.where(cells == 255, 1, cells)[..., None]
    return TissueMap(
        slide=slide,
        classes=classes,
        colors=dict(zip(classes, ["#2ca02c", "#d62728", "#000000"], strict=False)),
        model_hash=model,
        region=None,
        tissue=TissueMask(Grid(4), (255 * (cells > 0)).astype(np.uint8).repeat(2, 0).repeat(2, 1)),
        cell_grid=grid,
        probabilities=(255 * (numbers == np.arange(1, len(classes) + 1))).astype(np.uint8),
        novel=(cells == 255).astype(np.uint8),
        blocks=(Box(0, 0, *cells.shape[::-1]),),
        comparison=Comparison(2, out_of_focus=0, zoom=1, novelty=0, unsure=0, usually_unsure=0),
    )


def stripes(*widths, height=50):
    """Cells for `painted`, from pairs of a label and a number of columns."""
    labels, counts = zip(*widths, strict=True)
    return np.tile(np.repeat(np.array(labels, np.uint8), counts), (height, 1))


def written_labels(path, classes, grid, shape):
    """The polygons of a written document on `grid`, numbered from 1 in the order of `classes`."""
    shapes = written_shapes(path)
    present = [name for name in classes if name in shapes]
    numbers = np.array([0, *(classes.index(name) + 1 for name in present)])
    return numbers[rasterize([shapes[name] for name in present], grid, Box(0, 0, *shape[::-1]))]


def labels_on(tissue_map, grid, shape):
    """A map's labels at the centres of another grid's cells."""
    centres = grid.to_base(np.arange(max(shape))[:, None] + np.array([0.5, 0.5]))
    columns, rows = tissue_map.grid.to_cells(centres).astype(int).T
    return tissue_map.labels[np.ix_(rows[: shape[0]], columns[: shape[1]])]


def agreement(first, second):
    """The share of equal labels, where either has tissue."""
    return (first == second)[(first > 0) | (second > 0)].mean()
