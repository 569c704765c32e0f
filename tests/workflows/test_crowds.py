"""Simulated people who draw as real ones do, on real lung tissue, through the real commands."""

import csv
from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.tissues import splits
from svgpcr.report.people import people_of
from svgpcr.simulate import styles
from svgpcr.simulate.crowd import Person, true_counts
from svgpcr.simulate.crowds import named_crowds
from svgpcr.trained.model import load_model

NAMED = named_crowds(("tumor", "stroma"))


def one_dot(tissue):
    drawn = styles.dabs(tissue)
    return np.where(np.cumsum(drawn > 0).reshape(drawn.shape) < 60, drawn, 0)


CROWDS = {
    **{name: NAMED[name] for name in ("masks", "dabs", "beds", "prolific", "coarse", "standard")},
    "outlines": (*NAMED["dabs"], Person("outlines", styles.one_class(0), "everywhere")),
    "expert's dot": (*NAMED["standard"], Person("expert", one_dot, "everywhere")),
    "expert's regions": (*NAMED["standard"], Person("expert", styles.exact, "shared")),
}


@pytest.fixture(scope="module")
def results(data, svgpcr, tmp_path_factory):
    """By crowd: Dice (class,) on other fields, the report's rows, and everyone's true precision."""
    whole = next(splits("lung", "choose"))
    split = replace(whole, train=whole.train[:12], test=whole.test[:8])
    models, rest = [], []
    for people in CROWDS.values():
        folder = tmp_path_factory.mktemp("crowd")
        work = split.write_study(folder / "study", people, seed=0)
        expert = ["--expert", "expert"] if people[-1].name == "expert" else []
        svgpcr("train", folder / "study", "-o", folder / "model", "--mpp", split.mpp, *expert)
        svgpcr("report", folder / "model", "-o", folder / "report.html")
        with (folder / "report-tables" / "people.csv").open(encoding="utf-8-sig") as table:
            rows = {row["annotator"]: row for row in csv.DictReader(table)}
        true = {name: cells.trace() / cells.sum() for name, cells in true_counts(work, 2).items()}
        models.append(load_model(folder / "model"))
        rest.append({"rows": rows, "true": true})
    return {
        name: {"dice": dice, **more}
        for name, dice, more in zip(CROWDS, split.dice(models), rest, strict=True)
    }


@pytest.mark.parametrize(
    ("crowd", "beside", "loss"),
    [
        ("beds", "dabs", 0.04),
        ("outlines", "dabs", 0.0),
        ("prolific", "masks", 0.03),
        ("standard", "masks", 0.03),
        ("coarse", "masks", 0.05),
        ("expert's dot", "standard", 0.015),
        ("expert's regions", "standard", 0.015),
    ],
)
def test_the_map_is_about_as_good_as_from_the_better_drawings(results, crowd, beside, loss):
    assert results[crowd]["dice"].mean() > results[beside]["dice"].mean() - loss
    assert results[crowd]["dice"].min() > 0.65


@pytest.mark.parametrize("crowd", ["dabs", "beds", "outlines", "prolific", "coarse", "standard"])
def test_those_who_draw_rightly_are_rated_so(results, crowd):
    rows = results[crowd]["rows"]
    right = [name for name in rows if name.startswith(("dabs", "careful", "outlines"))]
    assert min(float(rows[name]["skill"]) for name in right) > 0.9
    assert all(rows[name]["habit"].startswith("No ") for name in right)


@pytest.mark.parametrize(
    ("crowd", "error"), [("standard", 0.06), ("prolific", 0.06), ("beds", 0.2)]
)
def test_the_share_that_is_right_is_estimated(results, crowd, error):
    found = {name: float(row["precision"]) for name, row in results[crowd]["rows"].items()}
    assert found == pytest.approx(results[crowd]["true"], abs=error)


def test_habits_are_named_for_what_they_are(results):
    assert results["prolific"]["rows"]["swapped"]["habit"].startswith("Swaps two names")
    assert results["standard"]["rows"]["careless"]["habit"].startswith("Mistakes go in every")
    assert results["beds"]["rows"]["beds"]["habit"].count("Draws only tumor")
    fills = {name: row["fills_regions"] for name, row in results["beds"]["rows"].items()}
    assert (
        set(fills.values()) == {"False"} != {results["coarse"]["rows"]["careful"]["fills_regions"]}
    )


def test_two_who_agree_outweigh_one_whose_labels_are_easier_to_learn(data, svgpcr, tmp_path):
    """All three draw everything, and the third calls the palest 30% of tumor stroma."""
    whole = next(splits("colon_biopsies", "choose"))
    fields, misnamed = whole.train[:12], []
    for field in fields:
        shade = cv2.GaussianBlur(cv2.imread(field.image, 0), (0, 0), 12 / whole.mpp)
        is_tumor = field.truth == 1
        is_pale = is_tumor & (
            shade > np.quantile(shade[is_tumor], 0.7) if is_tumor.any() else False
        )
        misnamed.append(replace(field, truth=field.truth + is_pale))
    careful = [Person(name, styles.careful, "everywhere") for name in ("a", "b", "third")]
    replace(whole, train=fields).write_study(tmp_path / "study", careful[:2], seed=0)
    replace(whole, train=misnamed).write_study(tmp_path / "hers", careful[2:], seed=1)
    (tmp_path / "hers/annotations/third").rename(tmp_path / "study/annotations/third")
    svgpcr("train", tmp_path / "study", "-o", tmp_path / "model", "--mpp", whole.mpp)

    skill = {one.name: one.overall_skill for one in people_of(load_model(tmp_path / "model").crowd)}
    assert min(skill["a"], skill["b"]) > 0.93 and skill["third"] < 0.88
