"""The consensus of a study's drawings."""

from dataclasses import replace

import pytest
import shapely

from svgpcr.maps.dice import dice
from svgpcr.study.local import LocalStudy
from svgpcr.study.survey import survey
from svgpcr.trained.model import load_model
from svgpcr.workflows.consensus import consensus_document


def test_the_consensus_is_truer_than_the_drawings_and_keeps_to_them(small_model, small_study):
    model, surveyed = load_model(small_model), survey(LocalStudy(small_study.folder))
    corner = shapely.box(130, 130, 500, 500)
    drawn = {
        person: {name: shape & corner for name, shape in shapes.items()}
        for person, shapes in surveyed.slides[0].drawn.items()
    }
    cut = replace(surveyed, slides=(replace(surveyed.slides[0], drawn=drawn),))

    document = consensus_document(model, cut, "slide-1")

    consensus = {name: shapely.Polygon() for name in model.classes}
    for element in document["elements"]:
        consensus[element["group"]] |= shapely.Polygon(element["points"], element.get("holes"))
    assert corner.buffer(0.1).covers(shapely.union_all(list(consensus.values())))
    truth = {name: shape & corner for name, shape in small_study.truth["slide-1"].items()}
    assert min(dice(consensus, truth).values()) > 0.85
    assert consensus_document(model, cut, "slide-2")["elements"] == []


def test_the_consensus_follows_an_expert_against_the_tissue(small_model, small_study):
    surveyed, square = survey(LocalStudy(small_study.folder)), shapely.box(256, 256, 448, 448)
    slide = replace(surveyed.slides[0], drawn={"expert": {"lymphocytes": square}})
    overruled = replace(surveyed, slides=(slide,), experts=("expert",))

    document = consensus_document(load_model(small_model).anonymous(), overruled, "slide-1")

    areas_mm2 = document["attributes"]["svgpcr"]["areas_mm2"]
    assert areas_mm2 == pytest.approx({"lymphocytes": 0.096**2, "stroma": 0, "tumor": 0}, abs=2e-4)
