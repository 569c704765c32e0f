"""A region as a user gives it, and as a task is sent it."""

import json

import pytest
import shapely
from shapely import Polygon, box

from svgpcr.annotations.region import parse_region, read_region, slicer_text
from svgpcr.errors import OptionError, SvgpcrError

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
        ("-1,-1,300,-1,300,300,-1,300", "three points"),
        (f"{SQUARE},-1,-1,100,100,50,50", "three points"),
        ("1," * 200_002, "100,000 vertices"),
        (f"{SQUARE},-1,-1," * 1_001, "1,000 shapes"),
    ],
    ids=lambda value: value[:16],
)
def test_refusals(text, cause):
    with pytest.raises(OptionError, match=cause):
        parse_region(text)


TRIANGLE = Polygon([(100, 100), (900, 200), (500, 800)])


@pytest.mark.parametrize(
    ("given", "region"),
    [
        ("100,100,900,200,500,800", TRIANGLE),
        ((10, 20, 30, 40.5), box(10, 20, 40, 60.5)),
        (["0,0,10,10", "2,2,3,3", (50, 0, 10, 10)], box(0, 0, 10, 10) | box(50, 0, 60, 10)),
        (TRIANGLE - box(400, 300, 500, 400), TRIANGLE - box(400, 300, 500, 400)),
    ],
)
def test_what_a_user_gives_also_reaches_a_task_unchanged(given, region):
    assert read_region(given).equals(region)
    assert parse_region(slicer_text(read_region(given))).equals(region)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_gives_all_its_outlines_whatever_their_classes(tmp_path, encoding):
    shapes = [TRIANGLE, box(0, 0, 9, 9), shapely.Point(2000, 2000)]
    features = [
        {"type": "Feature", "geometry": shape.__geo_interface__, "properties": properties}
        for shape, properties in zip(shapes, [{}, {"name": "bed"}, {}], strict=True)
    ]
    path = tmp_path / "bed.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding)
    assert read_region([str(path)]).equals(TRIANGLE | box(0, 0, 9, 9))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "Cannot read"),
        ("{}", "is not GeoJSON"),
        ("[\n{},]", "trailing comma at line 2"),
        ('{"type": "FeatureCollection", "features": []}', "has no outline"),
    ],
)
def test_a_file_without_outlines_is_refused(tmp_path, content, cause):
    if content:
        (tmp_path / "bed.geojson").write_text(content)
    with pytest.raises(SvgpcrError, match=cause):
        read_region(tmp_path / "bed.geojson")
