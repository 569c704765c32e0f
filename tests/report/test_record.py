"""The record refuses what does not fit together, and the report's words follow from its figures."""

from itertools import combinations

import numpy as np
import pytest
from pydantic import ValidationError

from svgpcr.report.design import weak_points
from svgpcr.report.evidence import undecided
from svgpcr.report.feedback import feedback_for
from svgpcr.report.page import feedback_page, study_page
from svgpcr.report.people import people_of, ranking
from svgpcr.trained.record import CrowdRecord

CLASSES = ("necrosis", "stroma", "tumor")
COLORS = dict.fromkeys(CLASSES, "#808080")
FAULTLESS = np.eye(3)
CALLS_ALL_TUMOR = np.array([[0.1, 0, 0], [0, 0.1, 0], [0.9, 0.9, 1]])
EXAMPLE = {
    "slide": "slide",
    "bounds": (0, 0, 1, 1),
    "width_um": 1,
    "tissue_jpeg": "AAAA",
    "consensus_png": "AAAA",
    "drawn_png": {},
}


def fields(*matrices, margin=0.03):
    """Of people with these reliabilities, who all drew the same tissue."""
    reliability, people = np.array(matrices), range(len(matrices))
    drawn = [
        {"area_mm2": row.tolist(), "outlines": (9 * (row > 0)).tolist()}
        for row in reliability.sum(2)
    ]
    return {
        "classes": CLASSES,
        "annotators": [f"person-{place}" for place in people],
        "experts": [],
        "mix": [1 / 3] * 3,
        "reliability": reliability.tolist(),
        "low": (reliability - margin).clip(0, 1).tolist(),
        "high": (reliability + margin).clip(0, 1).tolist(),
        "cells": (1000 * reliability).tolist(),
        "regions": [[9, 9, 9] for _ in people],
        "shared": [1 for _ in people],
        "pairs": [(first, second, 3000, 0.8, 0.3) for second in people for first in range(second)],
        "work": [{"slide": "slide", "annotator": place, **drawn[place]} for place in people],
        "curve": [],
        "warnings": [],
        "examples": [EXAMPLE],
    }


def test_a_record_survives_json():
    record = CrowdRecord(**fields(FAULTLESS, CALLS_ALL_TUMOR))
    assert CrowdRecord.model_validate_json(record.model_dump_json()) == record


@pytest.mark.parametrize(
    "damage",
    [
        {"annotators": ["one"]},
        {"annotators": ["twin", "twin"]},
        {"experts": ["stranger"]},
        {"classes": CLASSES[:2]},
        {"low": [FAULTLESS.tolist(), [[1, 0, 0], [0, 1], [0, 0, 1]]]},
        {"high": [(2 * FAULTLESS).tolist()] * 2},
        {"curve": [float("nan")]},
        {"shared": [1]},
        {"pairs": [(0, 2, 5, 1, 1)]},
        {"work": [{"slide": "slide", "annotator": 0, "area_mm2": [1], "outlines": [1]}]},
        {"examples": [{**EXAMPLE, "drawn_png": {2: "AAAA"}}]},
        {"examples": [{**EXAMPLE, "tissue_jpeg": '"><script>'}]},
    ],
)
def test_a_record_that_does_not_fit_together_is_refused(damage):
    with pytest.raises(ValidationError):
        CrowdRecord(**{**fields(FAULTLESS, CALLS_ALL_TUMOR), **damage})


@pytest.mark.parametrize(
    ("matrix", "margin", "sentence"),
    [
        (CALLS_ALL_TUMOR, 0.03, "Leans to tumor: calls 90% of necrosis and 90% of stroma “tumor”."),
        (0.85 * FAULTLESS + 0.05, 0.3, "No habit shows so far, but the evidence is thin."),
        ([[0.6, 0.1, 0.1], [0.1, 0.6, 0.2], [0.3, 0.3, 0.7]], 0.1, "Mistakes go in every"),
        ([[1, 0, 0], [0, 0.1, 0.9], [0, 0.9, 0.1]], 0.03, "Swaps two names: calls 90% of"),
        (0.64 * FAULTLESS + 0.12, 0.03, "every direction: on average, 24% of a class is misnamed."),
        (0.4 * FAULTLESS + 0.2, 0.03, "Mistakes go in every direction"),
        ([[1, 0, 0], [0, 0.7, 0], [0, 0.3, 1]], 0.29, "May call 30% of stroma “tumor”, but"),
        ([[0, 0, 0], [0, 1, 0], [1, 0, 1]], 0.03, "Never draws necrosis, which makes up 50% of"),
    ],
)
def test_the_main_habit(matrix, margin, sentence):
    record = CrowdRecord(**fields(matrix, FAULTLESS, FAULTLESS, margin=margin))
    assert sentence in feedback_for(record, "person-0").habit


def test_someone_who_dabs_is_not_cleared_because_her_mistakes_are_spread():
    dabbing = fields(0.64 * FAULTLESS + 0.12, FAULTLESS, FAULTLESS) | {"fills": [False] * 3}
    habit = feedback_for(CrowdRecord(**dabbing), "person-0").habit
    assert habit == "Marks chosen spots, and 76% of what is drawn is right."


def drawing(*labels, experts=()):
    """Of people who each label six equal pieces of tissue, which are inferred to be 001122."""
    said = np.array([list(map(int, one.replace("-", "3"))) for one in labels])
    cells = np.eye(4)[said][..., :3].swapaxes(1, 2) @ np.eye(3).repeat(2, axis=0) / 2
    pairs = [
        (first, second, 500 * both.sum(), np.mean(said[first, both] == said[second, both]), 0.3)
        for first, second in combinations(range(len(said)), 2)
        if (both := (said[[first, second]] < 3).all(axis=0)).any()
    ]
    named = [f"person-{place}" for place in experts]
    return CrowdRecord(**fields(*cells) | {"pairs": pairs, "experts": named})


@pytest.mark.parametrize(
    ("labels", "experts", "tied"),
    [
        (["001122", "001122"], [], []),
        (["001122", "001222"], [], [0, 1]),
        (["001122", "001222"], [0], []),
        (["001122", "001122", "001222"], [], []),
        (["001122", "001122", "001222", "001222"], [], [0, 1, 2, 3]),
        (["001122", "112200", "220011"], [], [0, 1, 2]),
        (["011122", "001222", "001120"], [], []),
        (["001122", "002211", "00----"], [], [0, 1]),
        (["001122", "002211", "002211", "001120"], [0, 1], [0, 1, 2]),
        (["001122", "011122", "--1122", "--1122"], [], []),
    ],
)
def test_a_tie_gets_no_verdict(labels, experts, tied):
    record = drawing(*labels, experts=experts)
    assert undecided(record) == tied
    for place in set(range(len(labels))) - set(experts):
        assert feedback_for(record, f"person-{place}").person.is_measured == (place not in tied)


def test_a_small_share_of_a_large_study_is_not_called_none():
    record = CrowdRecord(**fields(FAULTLESS), used_share=0.0031)
    assert "Training used 0.31% of the drawn area" in study_page(record, COLORS, {})


def test_calling_everything_tumor_is_no_skill_at_tumor():
    people = people_of(CrowdRecord(**fields(CALLS_ALL_TUMOR, *[0.85 * FAULTLESS + 0.05] * 2)))
    best, _, worst = ranking(people, CLASSES.index("tumor"))

    assert (best.name, worst.name) == ("person-1", "person-0")
    assert worst.skill.value[2] == pytest.approx(2 / (1 + 2.8))
    assert worst.skill.low[2] < worst.skill.value[2] <= worst.skill.high[2]


def test_feedback_gives_a_rank_only_among_three_others_or_more():
    matrices = [(1 - 3 * slip) * FAULTLESS + slip for slip in (0.1, 0.05, 0.15, 0.2)]
    assert feedback_for(CrowdRecord(**fields(*matrices[:3])), "person-0").standings == (None,) * 3

    page = feedback_page(feedback_for(CrowdRecord(**fields(*matrices)), "person-0"), COLORS)
    assert page.count("Number 2 of 4; the others’ median is 0.70.") == 3
    assert not any(f"person-{place}" in page for place in (1, 2, 3))


def test_groups_with_no_region_in_common_are_named():
    apart = {"pairs": [(0, 2, 500, 1, 0.3), (1, 3, 500, 1, 0.3), (0, 1, 2, 1, 0.3)]}
    record = CrowdRecord(**{**fields(*[FAULTLESS] * 4), **apart})

    finding = weak_points(record, people_of(record))[0].finding
    assert "2 groups" in finding and "person-0 and person-2; person-1 and person-3" in finding


def test_a_very_large_crowd_gets_no_grid_of_pairs():
    page = study_page(CrowdRecord(**fields(*[FAULTLESS] * 61)), COLORS, {})
    assert "the grid is too large to show" in page and 'class="pairs' not in page
