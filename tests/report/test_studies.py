"""What the report says of studies whose right answer is known."""

import json

import numpy as np
import pytest
import shapely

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


def overcalls_stroma_as_tumor(slide, truth):
    stroma, tumor = truth["stroma"], truth["tumor"]
    return {**truth, "stroma": stroma - STRIPES, "tumor": tumor | (stroma & STRIPES)}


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

    cells = {(row["share"], row["not_known"]) for row in report.table("reliability")}
    assert cells == {("", "only one class was drawn")}
    assert report.table("ranking") == []
    habit = report.by_annotator()["tumor-only"]["habit"]
    assert habit.startswith("Draws only tumor, and the model agrees with")
    assert "cannot be known" in habit
    assert any(finding.startswith("Drawing is limited to one") for finding in report.findings())
