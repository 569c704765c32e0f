"""Feedback tells of one person, and a published model of nobody."""

import base64
import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from svgpcr.report.feedback import feedback_for
from svgpcr.trained.model import load_model
from svgpcr.workflows.report import render_report, report_tables


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_feedback_names_and_pictures_nobody_else(three, svgpcr, opened, tmp_path):
    page = tmp_path / "report.html"
    svgpcr("report", three.model, "-o", page)
    assert b"careless" in all_bytes(tmp_path)

    svgpcr("report", three.model, "-o", page, "--only", "overcalls-tumor")

    crowd, written = load_model(three.model).crowd, all_bytes(tmp_path)
    assert b"careless" not in written and b"careful" not in written
    for example in crowd.examples:
        for place, png in example.drawn_png.items():
            assert (png.encode() in written) == (crowd.annotators[place] == "overcalls-tumor")
    shown = opened(page)
    assert shown.title() == "Feedback for overcalls-tumor · study"
    assert "“tumor”" in shown.locator("#habit .finding").inner_text()


def test_in_a_small_team_feedback_does_not_depend_on_how_the_others_did(three):
    model = load_model(three.model)
    crowd = model.crowd
    perfect = tuple(tuple(float(said == true) for true in range(3)) for said in range(3))
    changed = {
        "annotators": (crowd.annotators[0], "renamed-1", "renamed-2"),
        "experts": ("renamed-1",),
        "reliability": (crowd.reliability[0], perfect, perfect),
        "work": tuple(work for work in crowd.work if work.annotator == 0),
        "warnings": ("renamed-2 drew off the slide.",),
    }
    other = replace(model, crowd=crowd.model_copy(update=changed))

    assert render_report(other) != render_report(model)
    assert render_report(other, "careful") == render_report(model, "careful")
    assert report_tables(other, "careful") == report_tables(model, "careful")


def test_feedback_for_an_unknown_name_lists_the_known(three, svgpcr, tmp_path):
    result = svgpcr("report", three.model, "-o", tmp_path / "a.html", "--only", "carful", status=1)

    assert "careful, careless, overcalls-tumor" in result.output
    assert list(tmp_path.iterdir()) == []


def test_a_published_model_holds_nothing_of_people_or_slides(three, generated, svgpcr, tmp_path):
    published = tmp_path / "published"
    svgpcr("publish", three.model, "-o", published)

    model = load_model(three.model)
    pictures = [
        picture
        for example in model.crowd.examples
        for picture in (example.tissue_jpeg, example.consensus_png, *example.drawn_png.values())
    ]
    before, after = three.model.read_bytes(), published.read_bytes()
    for secret in (
        *model.annotators,
        "slide-1",
        "slide-2",
        "reliability",
        model.training_key,
        *pictures,
    ):
        assert secret.encode() in before
        assert secret.encode() not in after
    assert str(three.study).encode() not in after

    for path, folder in (three.model, tmp_path / "before"), (published, tmp_path / "after"):
        svgpcr("predict", path, generated.held_out, "-o", folder, "--region", "300,300,160,160")
    first, second = (path.read_bytes() for path in tmp_path.glob("*/unseen*.json"))
    assert first == second and b"polyline" in first

    for arguments in ("report", published), ("suggest", published, three.study):
        result = svgpcr(*arguments, "-o", tmp_path / "out", status=1)
        assert f"{published} was published" in result.output


@pytest.mark.parametrize("command", ["publish", "report"])
def test_the_model_is_never_written_over(three, svgpcr, tmp_path, command):
    model = shutil.copyfile(three.model, tmp_path / "model")

    assert str(model) in svgpcr(command, model, "-o", model, status=1).output
    assert model.read_bytes() == three.model.read_bytes()


def test_feedback_shows_the_truth_only_where_she_drew(three):
    def pixels(png):
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(png))))

    record, hidden = load_model(three.model).crowd, 0
    for place, name in enumerate(record.annotators):
        whole = [each for each in record.examples if place in each.drawn_png]
        for full, shown in zip(whole, feedback_for(record, name).examples, strict=True):
            drew, truth = pixels(full.drawn_png[place]) > 0, pixels(full.consensus_png)
            np.testing.assert_array_equal(pixels(shown.consensus_png), truth * drew)
            hidden += np.count_nonzero(truth[~drew])
    assert hidden > 1000
