"""What people draw, and the votes that it must become."""

import itertools
import json
import math

import numpy as np
import pytest
import shapely

from svgpcr.annotations.formats.geojson import qupath_json
from svgpcr.annotations.layers import layer_document
from tests.annotations.writers import corners, document, exported, polyline, square

STROMA, TUMOR = square("stroma", 0, 0, 1000), square("tumor", 300, 300, 400)
NESTED = {"stroma": 840_000, "tumor": 160_000}


@pytest.mark.parametrize(
    "content",
    [document(STROMA, TUMOR), document(TUMOR, STROMA), [document(TUMOR), document(STROMA)]],
)
def test_the_smaller_shape_lies_on_top(study, content):
    study.write("annotations/a/s.json", content)
    assert study.areas() == NESTED


def test_shapes_stack_to_any_depth_and_across_files(study):
    study.draw(STROMA, square("stroma", 400, 400, 100))
    study.write("annotations/a/s.anot", document(TUMOR))
    assert study.areas() == {"stroma": 850_000, "tumor": 150_000}


def test_shapes_of_one_size_stack_the_same_in_any_order(study):
    shapes = [square("x", 0, 0, 100), square("y", 50, 0, 100), square("z", 50, 0, 100)]
    for order in itertools.permutations(shapes):
        study.draw(*order)
        assert study.areas() == {"x": 10_000, "y": 5_000}


def test_a_hole_is_no_vote(study):
    study.draw(square("stroma", 0, 0, 1000, holes=[corners(300, 300, 400)]))
    assert study.areas() == {"stroma": 840_000}


def test_holes_may_overlap_each_other_and_the_edge(study):
    holes = [corners(100, 100, 200), corners(200, 100, 200), corners(900, 900, 200), [(1, 1)]]
    study.draw(square("stroma", 0, 0, 1000, holes=holes))
    assert study.areas() == {"stroma": 1_000_000 - 60_000 - 10_000}


def test_undrawn_tissue_is_no_vote_unless_the_study_names_it(study):
    study.draw(square("ROI", 0, 0, 1000), TUMOR, square("exclude", 0, 0, 100))
    study.draw(TUMOR, by="b")
    assert study.areas() == {"tumor": 160_000}
    study.write("svgpcr.yaml", "undrawn: stroma")
    assert study.areas() == {"stroma": 830_000, "tumor": 160_000}
    assert study.areas("b") == {"tumor": 160_000}


def test_a_small_roi_never_covers_a_larger_shape(study):
    study.write("svgpcr.yaml", "undrawn: stroma")
    study.draw(square("roi", 350, 350, 100), TUMOR)
    assert study.areas() == {"tumor": 160_000}


def test_a_bow_tie_keeps_both_lobes(study):
    study.draw(polyline([(0, 0), (448, 448), (448, 0), (0, 448)], "tumor"))
    assert study.areas() == {"tumor": 100_352}
    assert "Repaired 1 outline" in study.warnings()


@pytest.mark.parametrize(
    ("points", "area"),
    [
        # Overshoots, and ends inside what it has already circled.
        ([(0, 0), (400, 0), (400, 400), (-50, 400), (-50, -50), (100, -50), (100, 100)], 187_500),
        (corners(0, 0, 400) * 2, 160_000),
        ([*corners(0, 0, 400), (0, 0), (100, 100), (100, 200), (200, 200), (0, 0)], 160_000),
        ([(0, 0), (400, 0), (900, 0), (400, 0), (400, 400), (0, 400)], 160_000),
    ],
)
def test_a_loop_that_crosses_itself_keeps_all_that_it_encloses(study, points, area):
    study.draw(polyline([(x + 100, y + 100) for x, y in points], "tumor"))
    assert study.areas() == {"tumor": area}


def test_shapes_are_clipped_to_the_slide(study):
    study.draw(square("tumor", -100, -100, 400), square("fat", 1400, 1100, 400))
    assert study.areas() == {"tumor": 90_000, "fat": 10_000}


def test_circles_and_ellipses_are_used(study):
    ellipse = {"center": [1100, 600, 0], "width": 600, "height": 200, "rotation": math.pi / 2}
    study.draw(
        {"type": "circle", "center": [400, 400, 0], "radius": 300, "group": "tumor"},
        {"type": "ellipse", "group": "fat", **ellipse},
    )
    assert study.areas() == pytest.approx({"tumor": 282_743, "fat": 94_248}, abs=1)
    assert study.survey().slides[0].drawn["a"]["fat"].bounds == pytest.approx(
        (1000, 300, 1200, 900), abs=0.1
    )


def test_a_rectangle_turns_clockwise_on_screen(study):
    turned = {"center": [500, 500, 0], "width": 400, "height": 100, "rotation": math.pi / 6}
    study.draw({"type": "rectangle", "group": "tumor", **turned})
    assert study.areas() == {"tumor": 40_000}
    drawn = study.survey().slides[0].drawn["a"]["tumor"]
    assert shapely.contains_xy(drawn, [630, 630], [575, 425]).tolist() == [True, False]


@pytest.mark.parametrize(("gap", "area"), [(140, 160_000), (150, 16 * 1_450)])
def test_an_open_line_is_closed_if_its_ends_are_within_a_tenth_of_its_length(study, gap, area):
    study.draw(polyline([*corners(50, 50, 400), (50, 50 + gap)], "tumor", closed=False))
    assert study.areas() == pytest.approx({"tumor": area}, rel=0.01)


def test_the_class_is_the_group_else_the_label_else_the_documents_name(study):
    study.draw(
        square("tumor", 0, 0, 10, label={"value": "look at this"}),
        square(None, 20, 0, 20, label={"value": "fat"}),
        square(None, 50, 0, 30),
        name="stroma",
    )
    assert study.areas() == {"tumor": 100, "fat": 400, "stroma": 900}


@pytest.mark.parametrize("name", ["Annotation 2026-03-01 10:15", "annotation 2026-03-01", ""])
def test_an_automatic_name_is_no_class(study, name):
    study.draw(square(None, 0, 0, 10), square(None, 20, 0, 10), TUMOR, name=name)
    assert study.areas() == {"tumor": 160_000}
    assert "2 unclassified shape" in study.warnings()


@pytest.mark.parametrize(
    ("first", "second"), [("tumor", "tumour"), ("necrose", "nécrose"), ("fat cell", "fat_cells")]
)
def test_similar_names_stay_apart_with_a_warning_whose_fix_works(study, first, second):
    study.draw(square(first, 0, 0, 10), square(second, 20, 0, 20))
    assert study.areas() == {first: 100, second: 400}
    (warning,) = (text for text in study.check()["warnings"] if "are two classes" in text)
    study.write("svgpcr.yaml", warning.split("`")[1])
    assert list(study.areas().values()) == [500]


def test_names_that_differ_on_purpose_get_no_warning(study):
    names = ["Gleason 3", "Gleason 4", "tumor", "non-tumor", "stroma"]
    study.draw(*(square(name, 20 * at, 0, 10) for at, name in enumerate(names)))
    assert "are two classes" not in study.warnings()


def test_what_is_neither_an_area_nor_a_mark_is_skipped_and_counted(study):
    study.draw(
        TUMOR,
        {"type": "arrow", "points": [[0, 0, 0], [9, 9, 0]]},
        {"type": "heatmap", "points": [[0, 0, 0, 1]]},
        polyline([(0, 0), (100, 0)], "fat"),
        polyline([(0, 0), (50, 50), (100, 100)], "fat"),
    )
    assert study.areas() == {"tumor": 160_000}
    kinds = "1 × arrow, 1 × heatmap, 2 × shape with no area"
    assert f"Skipped 4 mark(s) that are not drawn areas ({kinds})" in study.warnings()


@pytest.mark.parametrize(
    ("spellings", "name"),
    [
        (["Tumor", "tumor ", "TUMOR"], "tumor"),
        (["Nécrose", "Ne\u0301crose", "NÉCROSE"], "Nécrose"),
        (["ОПУХОЛЬ", "Опухоль", "\u00a0Опухоль"], "Опухоль"),
        (["腫瘍", " 腫瘍", "腫瘍\u3000"], "腫瘍"),
        (["<script>x</script>"] * 3, "<script>x</script>"),
    ],
)
def test_spellings_of_one_name_are_one_class(study, spellings, name):
    study.draw(*(square(spelling, 20 * at, 0, 10) for at, spelling in enumerate(spellings)))
    study.draw(square(spellings[2], 0, 0, 10), by="b")
    assert study.check()["slides"]["s"] == {"a": {name: 300}, "b": {name: 100}}


@pytest.mark.parametrize("group", ["exclude", "Ignore"])
def test_an_exclusion_of_any_size_removes_only_that_persons_votes(study, group):
    study.draw(TUMOR, square(group, 500, 0, 900), square("roi", 0, 0, 1000))
    study.draw(TUMOR, by="b")
    assert study.check()["slides"]["s"] == {"a": {"tumor": 80_000}, "b": {"tumor": 160_000}}


def test_the_same_person_twice_over_one_spot_votes_once(study):
    study.write("annotations/a/s.json", [document(TUMOR, TUMOR), document(TUMOR)])
    assert study.areas() == {"tumor": 160_000}


def our_layer():
    polygons = {"tumor": [shapely.box(0, 0, 100, 100)]}
    return layer_document("SVGPCR tissue map", polygons, {"tumor": "#ff0000"}, {})


def test_our_own_output_never_votes(study):
    polygons = {"tumor": [shapely.box(0, 0, 9, 9)]}
    study.write("s.json", exported(our_layer() | {"name": "Adopted, but untouched"}, "lead"))
    study.write("s.geojson", json.loads(qupath_json(polygons, {"tumor": "#ff0000"})))
    study.write("annotations/a/s.json", our_layer())
    assert study.check()["slides"] == {}


def test_a_corrected_layer_votes_only_once_adopted_and_then_for_its_editor(study):
    layer = our_layer()
    layer["elements"].append(square("stroma", 200, 0, 10))
    study.write("s.json", exported(layer, "lead", updatedId="student"))
    assert study.check()["slides"] == {}
    assert "Adopted" in study.warnings()
    study.write("s.json", exported(layer | {"name": "adopted map"}, "lead", updatedId="student"))
    assert study.check()["slides"] == {"s": {"student": {"stroma": 100, "tumor": 10_000}}}


BOTH = document(STROMA, TUMOR)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.json", [BOTH]),
        ("s.json", exported(BOTH, "someone")),
        ("s.json", [exported(document(STROMA), "one"), exported(document(TUMOR), "other")]),
        ("s.json", json.dumps(BOTH).encode("utf-8-sig")),
        ("s.json", json.dumps(BOTH).encode("utf-16")),
        ("s.json", json.dumps(BOTH, indent=1).replace("\n", "\r\n")),
        ("s.JSON", BOTH),
        ("S.json", BOTH),
        ("s.png.anot", BOTH),
        ("first batch/s.json", BOTH),
    ],
    ids=range(10),
)
def test_a_file_reads_the_same_however_it_was_saved(study, name, content):
    study.write(f"annotations/a/{name}", content)
    for clutter in (".DS_Store", "._s.png", "annotations/a/._s.json", "annotations/a/Thumbs.db"):
        study.write(clutter, b"\0\5\26\7")
    study.write("annotations/__MACOSX/a/s.json", b"\0")
    assert study.check()["slides"] == {"s": {"a": NESTED}}
    assert "not read" not in study.warnings()


def test_files_that_match_no_slide_or_lie_off_it_are_named(study):
    study.draw(TUMOR, square("tumor", 5000, 0, 10))
    study.draw(TUMOR, on="other")
    study.draw(square("tumor", 1500, 0, 400), by="b")
    study.write("annotations/c/s.ndpa", "<annotations/>")
    study.write("backup/s.json", BOTH)
    assert study.check()["slides"] == {"s": {"a": {"tumor": 160_000}}}
    for expected in (
        "annotations/a/other.json matches no slide",
        "annotations/b/s.json has a drawing that lies wholly off s.png",
        "annotations/c/s.ndpa was not read",
        "backup/s.json was not read",
        "Left out 1 shape(s) that lie off their slide",
    ):
        assert expected in study.warnings()


@pytest.mark.parametrize("seed", range(4))
def test_the_order_of_shapes_and_documents_changes_nothing(study, seed):
    rng = np.random.default_rng(seed)
    names = rng.choice(["tumor", "Tumor", "stroma", "fat", "exclude", "roi"], 30)
    shapes = [
        polyline((rng.uniform(0, 1200, 2) + rng.uniform(-250, 250, (6, 2))).tolist(), str(name))
        for name in names
    ]
    study.write("svgpcr.yaml", "undrawn: stroma")
    study.draw(*shapes)
    first = study.survey()
    shuffled = [shapes[at] for at in rng.permutation(30)]
    study.write("annotations/a/s.json", [document(*shuffled[:11]), document(*shuffled[11:])])
    assert study.survey().fingerprint() == first.fingerprint()
    areas = list(first.slides[0].drawn["a"].values())
    assert shapely.is_valid(areas).all()
    assert shapely.area(areas).sum() == pytest.approx(shapely.union_all(areas).area)
