"""Scanlines against shapely's own answers."""

import numpy as np
import pytest
import shapely

from svgpcr.annotations.raster import label_cells, rasterize
from svgpcr.grid import Box, Grid

GRID, CELLS = Grid(13.3, 7, -20), Box(-3, 2, 37, 31)


def random_geometries(seed):
    rng = np.random.default_rng(seed)
    first, second = (
        shapely.make_valid(shapely.Polygon(rng.uniform(-90, 600, (9, 2)))) for _ in "ab"
    )
    return [first - shapely.Point(200, 200).buffer(60), shapely.Polygon(), second - first]


def centres():
    rows, columns = np.mgrid[CELLS.top : CELLS.bottom, CELLS.left : CELLS.right]
    return np.moveaxis(GRID.to_base(np.dstack([columns, rows]) + 0.5), -1, 0)


@pytest.mark.parametrize("seed", range(10))
def test_cells_take_the_shape_at_their_centre(seed):
    geometries = random_geometries(seed)
    expected = sum(n * shapely.contains_xy(one, *centres()) for n, one in enumerate(geometries, 1))
    np.testing.assert_array_equal(rasterize(geometries, GRID, CELLS), expected)


@pytest.mark.parametrize("window", [1, 5])
@pytest.mark.parametrize("seed", range(3))
def test_cells_take_the_shape_that_covers_half_of_their_window(seed, window):
    geometries, (x, y), reach = random_geometries(seed), centres(), window * GRID.cell_px / 2
    windows = shapely.box(x - reach, y - reach, x + reach, y + reach)
    labels = label_cells(geometries, GRID, CELLS, window)
    for label, geometry in enumerate(geometries, 1):
        cover = shapely.area(shapely.intersection(windows, geometry)) / shapely.area(windows)
        is_clear = abs(cover - 0.5) > 0.02
        np.testing.assert_array_equal((labels == label)[is_clear], cover[is_clear] > 0.5)


def test_exactly_half_is_enough_and_less_is_not():
    geometries = [shapely.box(0, 0, 12, 8), shapely.box(16, 0, 19.9, 8), shapely.box(24, 4, 32, 8)]
    assert label_cells(geometries, Grid(8), Box(0, 0, 4, 1)).tolist() == [[1, 1, 0, 3]]


def test_a_centre_on_a_shared_border_goes_to_exactly_one_side():
    halves = [shapely.Polygon([(0, 0), (64, 64), corner]) for corner in ((0, 64), (64, 0))]
    first, second = (rasterize([half], Grid(8), Box(0, 0, 8, 8)) for half in halves)
    assert (first + second == 1).all()


@pytest.mark.parametrize("label", [rasterize, label_cells, lambda *given: label_cells(*given, 3)])
@pytest.mark.parametrize("side", [3, 16])
def test_blocks_of_any_size_give_the_same_labels(label, side):
    geometries = random_geometries(side)
    whole = label(geometries, GRID, CELLS)
    assert set(whole.ravel()) == {0, 1, 3}
    for block in CELLS.tiles(side):
        np.testing.assert_array_equal(label(geometries, GRID, block), whole[block.within(CELLS)])
