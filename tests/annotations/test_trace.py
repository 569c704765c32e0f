"""Class grids to polygons, and back."""

import numpy as np
import pytest
import shapely
from PIL import Image
from scipy import ndimage

from svgpcr.annotations.raster import rasterize
from svgpcr.annotations.vectorize import borders
from svgpcr.annotations.vectorize.trace import MAX_HOLES, MAX_VERTICES, trace
from svgpcr.grid import Box, Grid

GRID = Grid(13.37, 500, 70)


def blobs(seed, shape=None):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(rng.integers(2, 5), *(shape or rng.integers(1, 60, 2))))
    blur = rng.choice([0, 0.7, 1.5, 4])
    return (ndimage.gaussian_filter(noise, (0, blur, blur)).argmax(0) + seed % 2).astype(np.uint8)


def all_of(traced):
    return np.array([one for found in traced.polygons.values() for one in found], dtype=object)


def assert_sound(traced):
    assert shapely.is_valid(all_of(traced)).all()
    assert shapely.coverage_is_valid(all_of(traced))


def assert_faithful(labels, grid=GRID):
    """Valid, merged, without overlaps, and rasterising back to `labels`."""
    traced, cells = trace(labels, grid), Box(0, 0, *labels.shape[::-1])
    assert not traced.coarsened
    assert_sound(traced)
    by_label = [traced.polygons.get(label, []) for label in range(1, labels.max() + 1)]
    back = rasterize([shapely.MultiPolygon(found) for found in by_label], grid, cells)
    np.testing.assert_array_equal(back, labels)
    for label, found in enumerate(by_label, 1):
        assert len(found) == ndimage.label(labels == label)[1]
    if labels.all():  # No gaps.
        extent = shapely.box(*grid.bounds(cells))
        assert shapely.area(all_of(traced)).sum() == pytest.approx(extent.area)
    return traced


@pytest.mark.parametrize("seed", range(60))
def test_any_grid_comes_back(seed):
    assert_faithful(blobs(seed))


@pytest.mark.parametrize("first", [0, 1])
def test_a_checkerboard_comes_back(first):
    assert_faithful((np.indices((40, 41)).sum(axis=0) % 2 + first).astype(np.uint8))


def test_real_outlines_come_back_with_far_fewer_vertices(data):
    for path in sorted((data / "bcss/masks_only").glob("*.png"))[:3]:
        labels = np.asarray(Image.open(path))[::8, ::8]
        vertices = shapely.get_num_coordinates(all_of(assert_faithful(labels, Grid(8)))).sum()
        assert vertices < len(borders.find_borders(labels, MAX_VERTICES).start) / 2


@pytest.mark.parametrize("seed", range(5))
def test_shapes_come_back_within_a_cell_and_without_stairs(seed):
    rng = np.random.default_rng(seed)
    corners = shapely.multipoints(rng.uniform(1000, 3000, (9, 2)))
    shape = corners.convex_hull.buffer(200) - corners.centroid.buffer(150)
    (back,) = trace(rasterize([shape], GRID, Box(0, 0, 260, 260)), GRID).polygons[1]
    assert shapely.hausdorff_distance(back.boundary, shape.boundary) < GRID.cell_px
    assert back.area == pytest.approx(shape.area, rel=0.005)
    assert back.length == pytest.approx(shape.length, rel=0.01)  # Stairs would add a quarter.


def test_a_rectangle_keeps_its_four_corners():
    (polygon,) = trace(np.pad(np.ones((3, 5), np.uint8), 2), Grid(8, 100, 0)).polygons[1]
    assert polygon.normalize() == shapely.box(116, 16, 156, 40).normalize()


def test_strips_leave_no_seams(monkeypatch):
    labels = np.pad(blobs(2, (50, 50)), ((9, 0), (0, 9)))
    whole = trace(labels, GRID)
    for cells in (1, 200):
        monkeypatch.setattr(borders, "STRIP_CELLS", cells)
        assert trace(labels, GRID) == whole


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (30, 20)])
def test_nothing_gives_no_polygons(shape):
    assert trace(np.zeros(shape, np.uint8), GRID, clip=shapely.box(0, 0, 9, 9)).polygons == {}


def test_polygons_fill_a_clip_exactly():
    clip = shapely.Point(800, 400).buffer(250) - shapely.Point(800, 400).buffer(50)
    polygons = all_of(trace(blobs(1, (50, 50)), GRID, clip))
    assert shapely.is_valid(polygons).all()
    assert shapely.area(polygons).sum() == pytest.approx(clip.area)
    assert (shapely.union_all(polygons) ^ clip).area < 0.01


@pytest.mark.parametrize("budget", [100, 20_000])
def test_noise_stays_within_the_budget_and_the_grid(budget):
    labels = np.random.default_rng(0).integers(1, 4, (301, 299), dtype=np.uint8)
    traced = trace(labels, Grid(8), max_vertices=budget)
    polygons = all_of(traced)
    assert traced.coarsened and shapely.is_valid(polygons).all()
    assert budget / 10 < shapely.get_num_coordinates(polygons).sum() - len(polygons) <= budget
    assert shapely.area(polygons).sum() == pytest.approx(labels.size * 64)


def test_a_region_with_50_000_holes_stays_drawable():
    labels = np.ones((675, 675), np.uint8)
    labels[1::3, 1::3] = 2
    traced = trace(labels, Grid(8))
    assert traced.coarsened
    assert_sound(traced)
    assert shapely.get_num_interior_rings(all_of(traced)).max() <= MAX_HOLES
    assert shapely.area(all_of(traced)).sum() == labels.size * 64
