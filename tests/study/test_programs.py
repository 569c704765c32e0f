"""What QuPath, DSA, NDP.view, HALO, ImageScope and ASAP write beyond plain polygons."""

import json
import math

import numpy as np
import pytest
import shapely

from svgpcr.annotations.formats.geojson import qupath_json
from svgpcr.study import overlaps
from tests.annotations import writers
from tests.annotations.writers import box
from tests.slides.writers import ndpi, picture, scn

TUMOR = [("tumor", box(100, 100, 200))]


def without(key):
    return lambda properties: {name: value for name, value in properties.items() if name != key}


def as_qupath_0_3(properties):
    listed = [{"name": name, "value": 1.0} for name in properties["measurements"]]
    return without("metadata")(properties) | {"measurements": listed}


@pytest.mark.parametrize("kept", [dict, without("measurements"), as_qupath_0_3])
def test_of_our_map_and_her_strokes_from_qupath_only_the_strokes_vote(study, kept):
    ours = json.loads(qupath_json({"stroma": [box(0, 0, 900)]}, {"stroma": "#00ff00"}))["features"]
    features = [one | {"properties": kept(one["properties"])} for one in ours]
    features += json.loads(writers.qupath(TUMOR))["features"]
    study.write("annotations/a/s.geojson", {"type": "FeatureCollection", "features": features})
    assert study.areas() == {"tumor": 40_000}
    assert "1 × shape of an svgpcr map" in study.warnings()
    features[0]["properties"]["name"] = "Adopted"
    study.write("annotations/a/s.geojson", features)
    assert study.areas() == {"stroma": 770_000, "tumor": 40_000}


def test_dsas_geojson_has_its_classes_in_group(study):
    def feature(shape, **properties):
        geometry = shapely.geometry.mapping(shape)
        return {"type": "Feature", "geometry": geometry, "properties": properties}

    features = [
        feature(box(0, 0, 200), type="polyline", group="tumor", annotation={"name": "fat"}),
        feature(box(300, 0, 200), type="circle", group="stroma", radius=100),
        feature(box(600, 0, 100), type="rectangle"),
    ]
    study.write("annotations/a/s.geojson", {"type": "FeatureCollection", "features": features})
    expected = {"tumor": 40_000, "stroma": math.pi * 100**2, "fat": 10_000}
    assert study.areas() == pytest.approx(expected, rel=1e-4)


def test_ndp_views_shapes_are_placed_from_the_middle_of_the_glass(study):
    (study.path / "s.png").unlink()
    ndpi(study.path / "s.ndpi", picture(), centre_nm=(4_000_000, -1_000_000))
    corners = writers.corners(3_900_000, -1_100_000, 100_000)
    views = [
        ("tumor", "freehand", writers.freehand(corners)),
        ("stroma", "circle", "<x>4100000</x><y>-1000000</y><radius>25000</radius>"),
        ("", "freehand", writers.freehand(corners[:3])),
        ("tumor", "linearmeasure", "<x1>0</x1><y1>0</y1><x2>9</x2><y2>9</y2>"),
    ]
    study.write("s.ndpi.ndpa", writers.ndpa(*views))
    drawn = study.survey().slides[0].drawn["unknown"]
    assert drawn["tumor"].equals(box(184, 56, 200))
    assert drawn["stroma"].bounds == pytest.approx((534, 206, 634, 306), abs=0.1)
    assert "1 × ruler" in study.warnings()
    assert "1 unclassified" in study.warnings()


@pytest.mark.parametrize("name", ["s.png.ndpa", "s.qpdata", "slides.xlsx"])
def test_a_file_beside_its_slide_that_cannot_be_used_is_named(study, name):
    study.write(name, writers.ndpa(("tumor", "pin", "<x>0</x><y>0</y>")))
    assert f"{name} was not read" in study.warnings()


def layer(*regions, tag="Vertex"):
    written = "".join(
        f'<Region Type="{kind}"><Vertices>'
        + "".join(f'<{tag} X="{x}" Y="{y}"/>' for x, y in points)
        + "</Vertices></Region>"
        for kind, points in regions
    )
    return f'<Annotations><Annotation Name="tumor">{written}</Annotation></Annotations>'


def test_halos_rectangles_and_ellipses_are_two_corners(study):
    regions = ("Rectangle", [(0, 0), (200, 100)]), ("Ellipse", [(300, 0), (500, 100)])
    study.write(
        "annotations/a/s.annotations", layer(*regions, ("Ruler", [(0, 0), (9, 9)]), tag="V")
    )
    assert study.areas() == pytest.approx({"tumor": 20_000 + math.pi * 5_000}, rel=1e-4)


def test_imagescopes_strokes_that_meet_are_one_outline(study):
    ring = shapely.get_coordinates(shapely.Point(300, 300).buffer(150))
    strokes = [ring[start : start + 17] for start in (0, 32, 16, 48)]
    strokes[1] = strokes[1][::-1] + 1
    study.write("annotations/a/s.xml", layer(*((0, stroke) for stroke in strokes)))
    assert study.areas() == pytest.approx({"tumor": math.pi * 150**2}, rel=0.01)


def test_asap_counts_from_the_corner_of_the_glass_and_qupath_from_that_of_the_scan(study):
    (study.path / "s.png").unlink()
    scn(study.path / "s.scn", picture(), origin_px=(200, 150))
    study.write("annotations/a/s.xml", writers.asap([("tumor", box(200, 150, 512))]))
    study.write("annotations/b/s.geojson", writers.qupath([("tumor", box(0, 0, 512))]))
    assert all(by["tumor"].equals(box(0, 0, 512)) for by in study.survey().slides[0].drawn.values())


@pytest.mark.parametrize(
    ("declared", "encoding", "name"),
    [
        ("GB2312", "gb2312", "肿瘤"),
        ("Shift_JIS", "shift_jis", "腫瘍"),
        ("windows-1252", "cp1252", "nécrose"),
        ("utf-16", "utf-16", "nécrose"),
        ("UTF-16", "utf-8", "nécrose"),
        ("utf-8", "utf-8-sig", "nécrose"),
        ("utf-8", "utf-16", "nécrose"),
        ("utf-16", "utf-8-sig", "nécrose"),
        ("windows-1252", "utf-8-sig", "nécrose"),
    ],
)
def test_xml_is_read_in_the_encoding_that_it_declares(study, declared, encoding, name):
    body = writers.aperio([(name, TUMOR[0][1])]).decode()
    study.write(
        "annotations/a/s.xml", f'<?xml version="1.0" encoding="{declared}"?>{body}'.encode(encoding)
    )
    assert study.areas() == {name: 40_000}


def test_xml_in_an_undeclared_encoding_is_refused_with_advice(study):
    study.write(
        "annotations/a/s.xml", writers.aperio([("é", TUMOR[0][1])]).decode().encode("cp1252")
    )
    assert "save it as UTF-8" in study.error()


@pytest.mark.parametrize(
    ("name", "content", "called"),
    [
        ("s.geojson", writers.qupath([("", TUMOR[0][1])]), "no name"),
        ("s.xml", writers.asap([("None", TUMOR[0][1])]), "no name"),
        ("s.xml", writers.asap([("None", TUMOR[0][1])]), '"None"'),
    ],
)
def test_the_advice_on_unnamed_shapes_can_be_followed(study, name, content, called):
    study.write(f"annotations/a/{name}", content)
    assert "1 × 'no name'" in study.warnings()
    study.write("svgpcr.yaml", f"classes: {{tumor: [{called}]}}")
    assert study.areas() == {"tumor": 40_000}


def test_a_deep_pile_of_rectangles_is_flattened_rightly_and_not_pair_by_pair(monkeypatch):
    random, compared = np.random.default_rng(0), []
    places = random.integers([0, 0, 100], [400, 400, 400], (600, 3)).tolist()
    shapes = [("abc"[number % 3], box(*place)) for number, place in enumerate(places)]
    meet = overlaps.insides_meet
    monkeypatch.setattr(
        overlaps, "insides_meet", lambda a, b: compared.append(len(a)) or meet(a, b)
    )
    areas = overlaps.flatten(shapes, None, box(0, 0, 800))
    painted = np.full((800, 800), "")
    for name, shape in sorted(shapes, key=lambda one: (one[1].area, one[0]), reverse=True):
        left, top, right, bottom = map(int, shape.bounds)
        painted[top:bottom, left:right] = name
    assert {name: area.area for name, area in areas.items()} == {
        name: (painted == name).sum() for name in "abc"
    }
    assert sum(compared) <= overlaps.SHALLOW_PILE * len(shapes)
