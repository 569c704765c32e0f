"""Evaluating by patient, and scoring a saved model."""

import os
import shutil

import pandas as pd
import pytest
import shapely

from svgpcr.simulate.study import write_drawing
from svgpcr.study.local import LocalStudy
from svgpcr.study.slide_table import parse_slide_table
from svgpcr.study.survey import survey
from svgpcr.workflows.evaluate.patients import patients_of


@pytest.fixture
def copy(study, tmp_path):
    return shutil.copytree(study.folder, tmp_path / "study")


def test_more_folds_than_patients_cut_no_slide(svgpcr, copy, tmp_path):
    (copy / "slides.csv").write_text("slide,patient\nslide-1,A\nslide-2,B\n")
    flags = "--truth", "reference", "--methods", "svgpcr", "--folds", 5
    printed = svgpcr("evaluate", copy, "-o", tmp_path / "out", *flags).stdout
    assert "Whole patients were held out, in 2 fold(s)" in printed
    assert "too few patients for the intervals" in printed
    assert sorted(pd.read_csv(tmp_path / "out" / "folds.csv").slide) == ["slide-1", "slide-2"]
    rows = pd.read_csv(tmp_path / "out" / "by_slide.csv")
    assert list(rows.patient) == ["A", "B"]
    assert (rows.dice > 0.7).all()
    assert "person" in set(pd.read_csv(tmp_path / "out" / "imitation.csv").row)


def test_a_copy_of_a_large_slide_is_of_the_same_patient(copy, monkeypatch):
    monkeypatch.setattr("svgpcr.slides.local.HASHED_BYTES", 100_000)
    os.utime(shutil.copy(copy / "slide-1.tiff", copy / "twin.tiff"), (0, 0))
    write_drawing(copy, "careful", "twin", {"tumor": shapely.box(0, 0, 99, 99)})
    patients = patients_of(survey(LocalStudy(copy)))
    assert sorted(map(sorted, patients)) == [["slide-1", "twin"], ["slide-2"]]


def test_one_patient_cannot_be_evaluated(svgpcr, copy, tmp_path):
    (copy / "slides.csv").write_text("slide,patient\nslide-1,A\nslide-2,a\n")
    result = svgpcr("evaluate", copy, "-o", tmp_path / "out", status=1)
    assert "No patient can be held out" in result.stderr


def test_a_saved_model_is_scored_on_the_map_that_predict_makes(
    svgpcr, small_model, small_study, tmp_path
):
    test, truth = tmp_path / "test", small_study.truth["unseen"]
    write_drawing(test, "expert", "unseen", {name.upper(): truth[name] for name in truth})
    shutil.copy(small_study.held_out, test)
    flags = "--model", small_model, "--truth", "expert"
    printed = svgpcr("evaluate", test, "-o", tmp_path / "out", *flags).stdout
    assert "Nothing was trained" in printed and "Caution" not in printed
    svgpcr("predict", small_model, test, "-o", tmp_path / "maps")
    svgpcr("measure", tmp_path / "maps", "-o", tmp_path / "t.csv")
    (row,), (mapped,) = (
        pd.read_csv(tmp_path / name).to_dict("records") for name in ("out/by_slide.csv", "t.csv")
    )
    true_share = truth["tumor"].area / sum(shape.area for shape in truth.values())
    assert row["drawn_in_full"] and row["dice"] > 0.75 and row["model"] == mapped["model"]
    assert row["drawn_share(tumor)"] == pytest.approx(true_share, abs=0.01)
    assert row["share_error(tumor)"] == pytest.approx(mapped["tumor_share"] - true_share, abs=0.02)


def test_without_a_truth_agreement_leads_and_training_slides_are_noticed(
    svgpcr, small_model, small_study, tmp_path
):
    printed = svgpcr("evaluate", small_study.folder, "--model", small_model, "-o", tmp_path).stdout
    assert printed.split()[:2] == ["Method", "Agreement"] and "Accuracy" not in printed
    assert "the model was trained on slide-1" in printed
    dice = pd.read_csv(tmp_path / "by_annotator.csv", index_col="annotator").dice
    assert dice["careful"] > dice["careless"] + 0.1
    assert pd.read_csv(tmp_path / "results.csv").agreement[0] == pytest.approx(dice.mean(), 1e-3)


def test_a_training_patient_is_noticed_in_another_study(svgpcr, copy, small_study, tmp_path):
    (copy / "slides.csv").write_text("slide,patient\nslide-1,Case 17\nslide-2,Case 18\n")
    model, test = tmp_path / "model", tmp_path / "test"
    svgpcr("train", copy, "-o", model)
    write_drawing(test, "expert", "unseen", small_study.truth["unseen"])
    shutil.copy(small_study.held_out, test)
    for patient, is_known in ("CASE 17", True), ("Case 19", False):
        (test / "slides.csv").write_text(f"slide,patient\nunseen,{patient}\n")
        printed = svgpcr("evaluate", test, "--model", model, "-o", tmp_path / "out").stdout
        assert ("the model was trained on unseen" in printed) == is_known
    svgpcr("publish", model, "-o", tmp_path / "published")
    assert b"Case 17" not in (tmp_path / "published").read_bytes()


def test_a_saved_model_takes_no_training_option(svgpcr, small_model, study, tmp_path):
    flags = "--model", small_model, "--folds", 3
    result = svgpcr("evaluate", study.folder, "-o", tmp_path, *flags, status=1)
    assert "Leave out folds" in result.stderr


@pytest.mark.parametrize("name", ["slide-1", "Image 2.tif", "file"])
def test_a_slide_that_is_called_like_a_heading_keeps_its_patient(name):
    rows = parse_slide_table(f"slide,patient\n{name},A\nother,B\n".encode(), "slides.csv")
    assert [row.patient for row in rows.values()] == ["A", "B"]
