"""What the report says of studies whose right answer is known."""

import json
from datetime import date

import numpy as np
import pytest
import shapely
import shapely.affinity
import tifffile

from svgpcr.study.local import LocalStudy
from svgpcr.study.survey import survey
from svgpcr.trained.model import load_model

STRIPES = shapely.union_all([shapely.box(x, 0, x + 32, 768) for x in range(0, 768, 80)])
"""Two fifths of a slide."""


def faultless(slide, truth):
    return truth


def on_slide(name):
    return lambda slide, truth: truth if slide == name else {}


def only(name):
    return lambda slide, truth: {name: truth[name]}


def overcalls_stroma_as_tumor(slide, truth, stripes=STRIPES):
    stroma, tumor = truth["stroma"], truth["tumor"]
    return {**truth, "stroma": stroma - stripes, "tumor": tumor | (stroma & stripes)}


def test_a_one_way_habit_stands_at_its_place_with_both_axes_named(trained_on, report_of, opened):
    people = {"careful-1": faultless, "careful-2": faultless, "biased": overcalls_stroma_as_tumor}
    report = report_of(trained_on(people))

    rows = [row for row in report.table("reliability") if row["annotator"] == "biased"]
    at = {(row["said"], row["true"]): row for row in rows}
    habit = at["tumor", "stroma"]
    assert float(habit["share"]) == pytest.approx(0.4, abs=0.04)
    assert float(habit["low_95"]) < 0.4 < float(habit["high_95"])
    assert float(at["stroma", "tumor"]["share"]) < 0.02
    percent = f"{float(habit['share']):.0%}"
    assert report.by_annotator()["biased"]["habit"].startswith(f"Calls {percent} of stroma “tumor”")
    assert report.by_annotator()["careful-1"]["habit"].startswith("No marked habit")
    last = {row["class"]: row["annotator"] for row in report.table("ranking")}
    assert last["tumor"] == last["stroma"] == "biased"

    card = opened(report.page).locator("#matrices article", has_text="biased")
    assert card.locator(".axis").all_text_contents() == ["True class", "Drawn as"]
    assert card.locator("thead .class").all_text_contents() == ["lymphocytes", "stroma", "tumor"]
    assert card.locator("tbody tr", has_text="tumor").locator("b").nth(1).inner_text() == percent


def test_areas_and_agreement_are_those_of_the_drawings(three, report_of, svgpcr):
    report = report_of(three)
    checked = json.loads(svgpcr("check", three.study, "--json").stdout)["slides"]
    work = report.table("work")
    assert len(work) == sum(len(by) for slide in checked.values() for by in slide.values())
    for row in work:
        area_px = checked[row["slide"]][row["annotator"]][row["class"]]
        assert float(row["area_mm2"]) == pytest.approx(area_px * 0.0005**2, rel=1e-3)

    slides, pairs = survey(LocalStudy(three.study)).slides, report.table("agreement")
    assert len(pairs) == 3
    for row in pairs:
        overlap = sum(
            shapely.area(
                shapely.intersection(
                    np.array(list(slide.drawn[row["annotator"]].values()))[:, None],
                    list(slide.drawn[row["other"]].values()),
                )
            )
            for slide in slides
        )
        overlap /= overlap.sum()
        same, by_chance = overlap.trace(), overlap.sum(axis=0) @ overlap.sum(axis=1)
        assert float(row["same_class"]) == pytest.approx(same, abs=0.03)
        assert float(row["kappa"]) == pytest.approx((same - by_chance) / (1 - by_chance), abs=0.05)


def test_one_annotator_cannot_be_measured(trained_on, report_of):
    report = report_of(trained_on({"only": faultless}))

    assert "reliability cannot be measured" in report.findings()[0]
    assert "reliability cannot be measured" in report.page.read_text(encoding="utf-8")
    assert {row["share"] for row in report.table("reliability")} == {""}
    assert report.table("ranking") == []


def test_a_loner_an_expert_and_a_class_drawn_once(trained_on, report_of, opened):
    spot = shapely.box(340, 340, 400, 400)

    def with_a_vessel(slide, truth):
        rest = {name: shape - spot for name, shape in truth.items()}
        return {**rest, "vessel": spot} if slide == "slide-2" else {}

    people = {"expert": on_slide("slide-1"), "paired": on_slide("slide-1"), "loner": with_a_vessel}
    trained = trained_on(people, "--expert", "expert")
    report = report_of(trained)

    rows = report.by_annotator()
    assert rows["loner"]["weakly_known"] == "no region is shared with anyone"
    assert rows["loner"]["skill"] and not rows["loner"]["agreement"]
    assert rows["paired"]["weakly_known"] == ""
    assert rows["expert"]["skill"] == "" and "taken as right" in rows["expert"]["habit"]
    assert "vessel" in load_model(trained.model).classes
    alone, once = report.findings()[:2]
    assert alone.startswith("No region is shared with anyone by loner.")
    assert once.startswith("The class vessel was drawn once, by loner on slide-2.")
    page = opened(report.page)
    assert page.locator("#people th:has(.weak) bdi").all_text_contents() == ["loner"]
    assert page.locator("#work tbody th").all_text_contents() == ["expert", "loner", "paired"]


def test_what_cannot_be_known_of_people_who_draw_one_class(trained_on, report_of):
    classes = ("lymphocytes", "stroma", "tumor")
    report = report_of(trained_on({f"{name}-only": only(name) for name in classes}))

    assert {row["share"] for row in report.table("reliability")} == {""}
    row = report.by_annotator()["tumor-only"]
    assert "Draws only tumor, and " in row["habit"] and row["habit"].startswith("No marked habit")
    assert float(row["skill"]) == float(row["precision"]) > 0.95
    assert [row["annotator"] for row in report.table("ranking")] == [f"{c}-only" for c in classes]
    assert any(finding.startswith("Drawing is limited to one") for finding in report.findings())


def test_strokes_on_both_sides_of_a_border_fill_no_region(trained_on, report_of):
    def scribbles(slide, truth):
        return {name: area.buffer(-4) - area.buffer(-24) for name, area in truth.items()}

    rows = report_of(trained_on({"a": faultless, "b": faultless, "pen": scribbles})).by_annotator()
    assert [rows[name]["fills_regions"] for name in ("a", "pen")] == ["True", "False"]


def swapped(slide, truth):
    return {**truth, "tumor": truth["stroma"], "stroma": truth["tumor"]}


def a_dot(slide, truth):
    dot = truth["tumor"].buffer(-14).representative_point().buffer(12)
    return {"tumor": dot} if slide == "slide-1" else {}


@pytest.mark.parametrize("expert", [{}, {"expert": a_dot}])
def test_two_people_who_disagree_get_no_verdict(trained_on, report_of, expert):
    people = {"first": faultless, "second": swapped, **expert}
    report = report_of(trained_on(people, *(f"--expert={name}" for name in expert)))

    assert "the data cannot decide who is right" in report.findings()[0]
    for name in "first", "second":
        row = report.by_annotator()[name]
        assert row["skill"] == row["precision"] == "" and row["habit"].startswith("No verdict")
    assert any("a mistake that nearly everyone makes" in each for each in report.findings())


def test_three_who_disagree_in_three_ways_are_not_blamed(trained_on, report_of, svgpcr, tmp_path):
    def shifted(by):
        return lambda slide, truth: dict(zip(np.roll(list(truth), by), truth.values(), strict=True))

    trained = trained_on({"a": faultless, "b": shifted(1), "c": shifted(2)})
    finding = "The drawings of a, b and c disagree, and the data cannot decide"

    report = report_of(trained)
    assert report.findings()[0].startswith(finding)
    assert [row["skill"] for row in report.table("people")] == [""] * 3
    assert "<image" not in report_of(trained, "--only", "a").page.read_text(encoding="utf-8")
    for command in ("suggest", trained.model), ("consensus", "--model", trained.model):
        assert finding in svgpcr(*command, trained.study, "-o", tmp_path / command[0]).stderr


def test_two_who_lean_one_way_in_different_places_make_no_tie(trained_on, report_of):
    def elsewhere(slide, truth):
        return overcalls_stroma_as_tumor(slide, truth, shapely.affinity.translate(STRIPES, 12))

    people = {"a": faultless, "b": faultless, "c": overcalls_stroma_as_tumor, "d": elsewhere}
    rows = report_of(trained_on(people)).by_annotator()
    assert [rows[name]["habit"].split()[0] for name in people] == ["No", "No", "Calls", "Calls"]


def test_calling_another_class_tumor_lowers_the_skill_at_tumor(trained_on, report_of, generated):
    def lumps(slide, truth):
        return {"stroma": truth["stroma"], "tumor": truth["tumor"] | truth["lymphocytes"]}

    report = report_of(trained_on({"a": lumps, "b": lumps, "c": lumps, "faultless": faultless}))

    tumor, lumped = (
        sum(generated.truth[slide][name].area for slide in ("slide-1", "slide-2"))
        for name in ("tumor", "lymphocytes")
    )
    ranked = [row for row in report.table("ranking") if row["class"] == "tumor"]
    assert ranked[0]["annotator"] == "faultless" and float(ranked[0]["skill"]) > 0.95
    assert float(ranked[1]["skill"]) == pytest.approx(2 * tumor / (2 * tumor + lumped), abs=0.04)
    assert report.by_annotator()["a"]["habit"].startswith("Never draws lymphocytes")


def test_one_who_draws_most_and_misnames_a_kind_of_tumor_is_last(trained_on, report_of, generated):
    def misnames_the_palest(slide, truth):
        pixels = tifffile.imread(generated.folder / f"{slide}.tiff").mean(axis=2)
        rows, columns = np.mgrid[0:768:32, 0:768:32].reshape(2, -1)
        squares = shapely.box(columns, rows, columns + 32, rows + 32)
        shade = pixels.reshape(24, 32, 24, 32).mean(axis=(1, 3)).ravel()
        in_tumor = shapely.intersects(truth["tumor"], shapely.centroid(squares))
        is_pale = in_tumor & (shade > np.quantile(shade[in_tumor], 0.7))
        pale = shapely.union_all(squares[is_pale]) & truth["tumor"]
        return {**truth, "tumor": truth["tumor"] - pale, "stroma": truth["stroma"] | pale}

    def within(*bounds):
        return lambda slide, truth: {name: truth[name] & shapely.box(*bounds) for name in truth}

    quarters = {"a": (0, 0, 384, 384), "b": (384, 0, 768, 384), "c": (192, 384, 576, 768)}
    people = {name: within(*bounds) for name, bounds in quarters.items()}
    rows = report_of(trained_on({**people, "prolific": misnames_the_palest})).by_annotator()

    assert min(rows, key=lambda name: float(rows[name]["skill"])) == "prolific"
    assert "of tumor “stroma”" in rows["prolific"]["habit"]
    assert all(float(rows[name]["skill"]) > 0.9 for name in people)
    assert all(rows[name]["habit"].startswith("No ") for name in people)


def test_someone_who_drew_one_region_is_weakly_known(trained_on, report_of):
    def one_region(slide, truth):
        region = shapely.box(180, 180, 580, 580)
        return {name: truth[name] & region for name in truth} if slide == "slide-1" else {}

    trained = trained_on({"a": faultless, "b": faultless, "brief": one_region})
    report = report_of(trained)

    doubts = [row["weakly_known"] for row in report.table("people")]
    assert doubts == ["", "", "only one small region, or less, was drawn"]
    page = report.page.read_text(encoding="utf-8")
    assert f"<bdi>{trained.study.name}</bdi>, trained on {date.today()}" in page
