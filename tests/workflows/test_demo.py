import re

import pytest
from PIL import Image

from svgpcr.trained.model import load_model


@pytest.fixture(scope="module")
def finished(svgpcr, tmp_path_factory):
    """A demo's folder, which already held a file of someone's, and what the demo printed."""
    folder = tmp_path_factory.mktemp("demo")
    (folder / "notes.txt").write_text("mine")
    return folder, svgpcr("demo", "-o", folder).stdout


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_demo_recovers_the_crowd_and_beats_majority_vote(finished):
    _, printed = finished
    ours, majority = (
        float(re.search(rf"^{method}  .* (\S+)$", printed, re.MULTILINE)[1])
        for method in ("SVGPCR", "Majority vote")
    )
    assert ours > max(0.9, majority + 0.01)
    assert float(re.search(r"mean error is (\d\.\d+)", printed)[1]) < 0.05


def test_the_demo_leaves_a_study_a_model_a_map_and_a_report(finished, svgpcr):
    folder, _ = finished
    assert "overcalls-stroma" in svgpcr("check", folder / "study").stdout
    assert len(load_model(folder / "model.safetensors").annotators) == 8
    assert (folder / "prediction" / "unseen.json").is_file()
    assert "overcalls-stroma" in (folder / "report.html").read_text(encoding="utf-8")
    assert Image.open(folder / "overview.png").width > 1000


def test_a_rerun_mends_its_own_files_and_keeps_the_others(finished, svgpcr):
    folder, printed = finished
    (folder / "overview.png").unlink()
    assert svgpcr("demo", "-o", folder).stdout == printed
    assert (folder / "overview.png").is_file()
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_drawing_that_someone_edited_is_never_replaced(finished, svgpcr):
    folder, _ = finished
    drawing = folder / "study" / "annotations" / "careless" / "slide-1.json"
    original = drawing.read_bytes()
    drawing.write_bytes(original.replace(b"stroma", b"fat"))
    before = contents(folder)
    refusal = svgpcr("demo", "-o", folder, status=1).stderr
    after = contents(folder)
    drawing.write_bytes(original)
    assert f"{drawing} is not an unedited result" in refusal
    assert after == before


def test_someones_own_model_is_never_replaced(svgpcr, tmp_path):
    (tmp_path / "model.safetensors").write_text("mine")
    assert "model.safetensors" in svgpcr("demo", "-o", tmp_path, status=1).stderr
    assert contents(tmp_path) == {tmp_path / "model.safetensors": b"mine"}
