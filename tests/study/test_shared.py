"""Which tissue two or more people drew."""

import pytest
import shapely
from shapely import box

from svgpcr.slides.slide import Header
from svgpcr.study.shared import shared_regions

HEADER = Header("s.tiff", 5000, 5000, 0.5, 1, (1,))


def shared(**people):
    return shared_regions({name: {"tumor": area} for name, area in people.items()}, HEADER)


def test_the_regions_are_the_overlaps_and_the_people_who_drew_them():
    found = shared(a=box(0, 0, 400, 400), b=box(200, 0, 1000, 400), c=box(2000, 0, 2400, 400))
    assert [region.bounds for region in found.regions] == [(200, 0, 400, 400)]
    assert found.people == {"a", "b"}


def test_a_sliver_along_a_border_is_not_shared():
    region, beside = box(0, 0, 400, 400), box(390, 0, 800, 400)
    assert shared(a=region, c=beside).regions == ()
    assert shared(a=region, b=region, c=beside).people == {"a", "b"}


def test_hairline_gaps_between_one_persons_classes_do_not_split_a_region():
    halves = {"tumor": box(0, 0, 199, 400), "stroma": box(201, 0, 400, 400)}
    found = shared_regions({"a": halves, "b": {"tumor": box(0, 0, 400, 400)}}, HEADER)
    assert [region.area for region in found.regions] == pytest.approx([160_000])


def test_a_thin_mark_inside_anothers_drawing_is_shared_by_both():
    marks = shapely.union_all([box(100, 100, 300, 116), box(600, 100, 800, 116)])
    found = shared(a=box(0, 0, 400, 400), b=marks, grazing=box(399, 300, 700, 316))
    assert found.people == {"a", "b"}
    assert [region.area for region in found.regions] == pytest.approx([3200])
