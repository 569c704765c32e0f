"""Slicer's forms of a region."""

import pytest
from shapely import box

from svgpcr.annotations.region import parse_region
from svgpcr.errors import OptionError

SQUARE = "0,0,50,0,50,50,0,50"


@pytest.mark.parametrize("text", ["", "-1,-1,-1,-1", "[-1.0, -1, -1, -1]"])
def test_the_whole_slide(text):
    assert parse_region(text) is None


@pytest.mark.parametrize(
    ("text", "region"),
    [
        ("10,20,300,401", box(10, 20, 310, 421)),
        (" [-10.5, 20, 300, 400] ", box(-10.5, 20, 289.5, 420)),
        ("50,60,0,10,20,0", box(40, 40, 60, 80)),
        (f"{SQUARE},-1,-1", box(0, 0, 50, 50)),
        (f"{SQUARE},-1,-1,{SQUARE}", box(0, 0, 50, 50)),
        (f"{SQUARE},-1,-1,40,0,90,0,90,50,40,50", box(0, 0, 90, 50)),
        (f"{SQUARE},-1,-1,70,0,80,0,80,9,70,9", box(0, 0, 50, 50) | box(70, 0, 80, 9)),
        (f"10,10,20,10,20,20,10,20,-1,-1,{SQUARE}", box(0, 0, 50, 50) - box(10, 10, 20, 20)),
    ],
)
def test_shapes(text, region):
    assert parse_region(text).equals(region)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3", "3 number"),
        ("left,2,3,4", "'left'"),
        ("0,0,0,10", "above 0"),
        ("0,0,10,-1", "above 0"),
        ("0,0,nan,10", "not a number"),
        ("0,0,1e9,10", "10,000,000"),
        ("0,0,1,1,2,2,3,3", "no area"),
        ("1," * 200_002, "100,000 vertices"),
        (f"{SQUARE},-1,-1," * 1_001, "1,000 shapes"),
    ],
    ids=lambda value: value[:16],
)
def test_refusals(text, cause):
    with pytest.raises(OptionError, match=cause):
        parse_region(text)
