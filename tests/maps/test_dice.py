import pytest
from shapely import box

from svgpcr.maps.dice import dice


def test_dice_is_by_area_where_the_truth_is_known_or_everywhere():
    truth = {"a": box(0, 0, 10, 10), "b": box(10, 0, 20, 10)}
    assert dice({"a": box(0, 0, 15, 99)}, truth) == pytest.approx({"a": 0.8, "b": 0})
    assert dice({"a": box(0, 0, 10, 30)}, truth, everywhere=True)["a"] == pytest.approx(0.5)
