"""A model of each format, made by the release that wrote it, opens and maps as it did then."""

import numpy as np
import pytest
import safetensors.torch
from PIL import Image

from svgpcr.errors import ModelFileError
from svgpcr.trained.model import load_model, model_from_bytes
from svgpcr.workflows.report import render_report
from tests.formats.make import FORMATS, map_in
from tests.maps.helpers import agreement


@pytest.fixture(params=sorted(FORMATS.glob("[0-9]*")), ids=lambda folder: folder.name)
def folder(request):
    return request.param


@pytest.fixture
def path(folder):
    return next(folder.glob("model.*"))


def test_it_predicts_the_same(folder, path):
    tissue_map = map_in(folder)
    expected = np.asarray(Image.open(folder / "probabilities.png"))
    assert np.abs(tissue_map.probabilities.astype(int) - expected).max() <= 3
    assert agreement(tissue_map.labels, np.asarray(Image.open(folder / "labels.png"))) > 0.999
    assert "overcalls-tumor" in render_report(load_model(path))


def test_it_keeps_its_hash_when_published_in_the_newest_format(folder, path):
    model = load_model(path)
    published = model_from_bytes(model.anonymous().to_bytes(), "published")
    assert model.hash == published.hash == (folder / "hash.txt").read_text().strip()
    assert published.features == model.features


def test_it_opens_however_safetensors_would_now_write_it(path, monkeypatch):
    before = load_model(path).hash
    monkeypatch.setattr(safetensors.torch, "save", lambda *_, **__: b"another layout")
    assert load_model(path).hash == before


def test_one_changed_bit_is_noticed(path):
    content = bytearray(path.read_bytes())
    content[-9] ^= 1
    with pytest.raises(ModelFileError, match="damaged"):
        model_from_bytes(bytes(content), "model")
