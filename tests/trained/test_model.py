from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from svgpcr.errors import ModelFileError
from svgpcr.trained import model as model_file
from svgpcr.trained.model import load_model, model_from_bytes
from svgpcr.workflows.report import render_report
from tests.maps.helpers import agreement, mapped

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1"


def test_a_saved_model_opens_whole(small_model):
    model = load_model(small_model)
    assert model.to_bytes() == small_model.read_bytes()
    assert model.annotators == ("careful", "careless", "overcalls-tumor")
    np.testing.assert_allclose(model.reliability.sum(axis=1), 1, atol=1e-4)


def test_format_1_still_opens_and_predicts_the_same():
    """The files were made by `train` and `predict` from a generated study. Never remake them."""
    path = FORMAT_1 / "model.svgpcr"
    tissue_map = mapped(path, FORMAT_1 / "slide.tiff", device="cpu", precision="float32")
    expected = np.asarray(Image.open(FORMAT_1 / "probabilities.png"))
    assert np.abs(tissue_map.probabilities.astype(int) - expected).max() <= 3
    assert agreement(tissue_map.labels, np.asarray(Image.open(FORMAT_1 / "labels.png"))) > 0.999
    assert "overcalls-tumor" in render_report(load_model(path))


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
        lambda content: content.replace(b"stroma", b"strome"),
        lambda content: b"\x80\x04cos\nsystem\n.",
    ],
)
def test_a_damaged_file_is_refused_by_name(small_model, damage):
    with pytest.raises(ModelFileError, match=r"my\.model is damaged"):
        model_from_bytes(damage(small_model.read_bytes()), "my.model")


@pytest.mark.parametrize("change", [{"classes": ("a", "b")}, {"method": "raykar"}, {"colors": {}}])
def test_a_file_whose_parts_disagree_is_refused(small_model, change):
    with pytest.raises(ModelFileError, match="damaged"):
        model_from_bytes(replace(load_model(small_model), **change).to_bytes(), "model")


def test_a_newer_format_asks_for_an_upgrade(small_model, monkeypatch):
    model = load_model(small_model)
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT", model_file.FORMAT + 1)
        newer = model.to_bytes()
    with pytest.raises(ModelFileError, match="Upgrade svgpcr"):
        model_from_bytes(newer, "model")
