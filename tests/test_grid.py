import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svgpcr.grid import Box, Grid

corner, side = st.integers(-40, 40), st.integers(1, 60)


@settings(derandomize=True, deadline=None)
@given(corner, corner, side, side, st.integers(1, 70), st.sampled_from([Box.tiles, Box.split]))
def test_parts_cover_a_box_exactly_once(left, top, width, height, largest, cut):
    box = Box(left, top, left + width, top + height)
    covered = np.zeros(box.shape, int)
    for part in cut(box, largest):
        assert max(part.shape) <= largest
        covered[part.within(box)] += 1
    assert (covered == 1).all()


@pytest.mark.parametrize("grid", [Grid(16), Grid(40 / 3, 7.5, -3)])
def test_cells_cover_their_own_bounds(grid):
    cells = Box(-2, 3, 9, 11)
    assert grid.covering(grid.bounds(cells)) == cells


def test_trimming_keeps_what_is_true():
    mask = np.zeros((5, 6), bool)
    assert Box(10, 20, 16, 25).trimmed(mask).is_empty
    mask[1, 4] = mask[3, 2] = True
    assert Box(10, 20, 16, 25).trimmed(mask) == Box(12, 21, 15, 24)
