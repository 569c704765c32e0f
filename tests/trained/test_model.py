from dataclasses import replace

import numpy as np
import pytest

from svgpcr import __version__
from svgpcr.errors import ModelFileError, OutputError
from svgpcr.trained import formats
from svgpcr.trained.model import load_model, model_from_bytes


def test_a_saved_model_opens_whole(small_model):
    model = load_model(small_model)
    assert model.to_bytes() == small_model.read_bytes()
    assert model.annotators == ("careful", "careless", "overcalls-tumor")
    np.testing.assert_allclose(model.reliability.sum(axis=1), 1, atol=1e-4)


def test_a_published_model_keeps_its_hash_and_totals_but_no_name(small_model):
    model = load_model(small_model)
    content = model.anonymous().to_bytes()
    published = model_from_bytes(content, "published")
    assert (published.hash, published.trained_on) == (model.hash, model.trained_on)
    assert (model.trained_on.slides, model.trained_on.annotators) == (2, 3)
    assert b"careful" not in content and b"slide-1" not in content


def test_an_annotator_is_found_in_any_letter_case(small_model):
    model = load_model(small_model)
    np.testing.assert_array_equal(model.reliability_of("CareLess"), model.reliability[1])


def test_a_model_replaces_only_a_model(small_model, tmp_path):
    model, drawing = load_model(small_model), tmp_path / "drawing.json"
    drawing.write_text("{}")
    with pytest.raises(OutputError, match="someone's work"):
        model.save(drawing)
    for each in model, model.anonymous():
        each.save(str(tmp_path / "model.safetensors"))
    assert load_model(tmp_path / "model.safetensors").crowd is None


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
        lambda content: content.replace(b"stroma", b"strome"),
        lambda content: content.replace(b'"F32"', b'"I32"', 1),
        lambda content: content.replace(__version__.encode(), b"?" * len(__version__), 1),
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
        patch.setattr(formats, "NEWEST", formats.NEWEST + 1)
        newer = model.to_bytes()
    with pytest.raises(ModelFileError, match="Upgrade svgpcr"):
        model_from_bytes(newer, "model")
