"""No command writes over a slide, a drawing, or a result that someone has edited."""

import shutil

import pytest


@pytest.mark.parametrize("target", ["slide-1.tiff", "annotations/careful/slide-1.json"])
@pytest.mark.parametrize("command", ["train", "report", "publish"])
def test_an_input_is_refused_as_the_output(
    svgpcr, small_model, small_study, tmp_path, monkeypatch, command, target
):
    monkeypatch.setattr("svgpcr.study.survey.survey", None)  # No work may start.
    study = shutil.copytree(small_study.folder, tmp_path / "study")
    source = study if command == "train" else small_model
    assert "someone's work" in svgpcr(command, source, "-o", study / target, status=1).stderr
    assert (study / target).read_bytes() == (small_study.folder / target).read_bytes()


def test_publishing_replaces_only_a_published_model(svgpcr, small_model, tmp_path):
    trained, published = shutil.copy(small_model, tmp_path / "trained"), tmp_path / "published"
    for _ in range(2):
        svgpcr("publish", trained, "-o", published)
    for source in published, trained:
        assert "someone's work" in svgpcr("publish", source, "-o", trained, status=1).stderr
    assert trained.read_bytes() == small_model.read_bytes()


def test_a_report_replaces_its_earlier_self_unless_a_table_was_edited(
    svgpcr, small_model, tmp_path
):
    for _ in range(2):
        svgpcr("report", small_model, "-o", tmp_path / "r.html")
    (tmp_path / "r-tables" / "people.csv").write_text("mine")
    assert "people.csv" in svgpcr("report", small_model, "-o", tmp_path / "r.html", status=1).stderr


def test_an_edited_plan_is_kept(svgpcr, small_model, small_study, tmp_path, monkeypatch):
    command = "suggest", small_model, small_study.folder, "-o", tmp_path, "--region-um", 60
    svgpcr(*command)
    with (tmp_path / "plan.csv").open("a") as plan:
        plan.write("slide-1,careful,0,0,99,99\n")
    monkeypatch.setattr("svgpcr.study.survey.survey", None)  # No work may start.
    assert "plan.csv is not an unedited result" in svgpcr(*command, status=1).stderr
