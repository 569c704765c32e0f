"""Casts, ink, fat and lumina, through training and mapping."""

import numpy as np
import pytest

from svgpcr.trained.model import load_model
from tests.annotations import writers
from tests.maps.helpers import mapped, save, texture
from tests.slides.test_tissue_finder import CASTS, GLASS, INKS, fat


@pytest.fixture(scope="module")
def plain():
    pixels = np.full((640, 1024, 3), GLASS, np.uint8)
    pixels[128:512, 512:704] = texture("tumor", (384, 192))
    pixels[128:512, 704:896] = texture("stroma", (384, 192))
    return pixels


@pytest.fixture(scope="module")
def plain_mm2(plain, small_model, tmp_path_factory):
    return mapped(small_model, save(tmp_path_factory.mktemp("plain") / "s.tiff", plain)).areas_mm2


@pytest.mark.parametrize("flaw", ["pink", "lilac", "pen"])
def test_the_areas_are_those_of_the_clean_slide(plain, plain_mm2, small_model, tmp_path, flaw):
    pixels = plain.astype(float)
    if flaw == "pen":
        pixels[:, 50:400] = INKS["red"]
    else:
        pixels *= np.array(CASTS[flaw == "lilac"]) / GLASS
    found = mapped(small_model, save(tmp_path / "s.tiff", pixels.round().astype(np.uint8)))
    assert sum(plain_mm2.values()) == pytest.approx(384**2 * 0.0005**2, rel=0.05)
    assert found.areas_mm2 == pytest.approx(plain_mm2, abs=0.03 * sum(plain_mm2.values()))
    assert ("pen ink" in " ".join(found.remarks)) == (flaw == "pen")


@pytest.mark.parametrize("name", ["fat", "lumen", "collagen"])
def test_what_people_draw_is_mapped_though_it_is_empty_or_looks_like_ink(svgpcr, tmp_path, name):
    """The collagen is as blue as a trichrome stains it."""
    pixels = texture("tumor", (768, 768))[::2, ::2].copy()
    collagen = texture("stroma", (256, 256))[..., 1:2] / 255 * np.array([90, 200, 255])
    inside = {"fat": fat(256, (225, 160, 200)), "lumen": GLASS, "collagen": collagen}
    pixels[64:320, 64:320] = inside[name]
    (tmp_path / "study/annotations/a").mkdir(parents=True)
    slide = save(tmp_path / "study/s.tiff", pixels, mpp=1)
    shapes = [("tumor", writers.box(0, 0, 384)), (name, writers.box(64, 64, 256))]
    (tmp_path / "study/annotations/a/s.json").write_bytes(writers.dsa(shapes))
    svgpcr("train", tmp_path / "study", "-o", tmp_path / "model", "--recipe", "fast")
    spec = load_model(tmp_path / "model").features
    assert spec.keeps_lumina == (name == "lumen")
    assert spec.tissue_finder == ("inked" if name == "collagen" else "glass")
    assert mapped(tmp_path / "model", slide).areas_mm2[name] == pytest.approx(0.256**2, rel=0.08)
