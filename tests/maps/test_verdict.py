"""The verdict on real tissue. benchmarks/verdict.py measures how often it is right."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image

import svgpcr
from benchmarks.bcss import MPP, slide_path
from tests.maps.helpers import painted, save, stripes

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1"


@pytest.fixture(scope="module")
def unseen(data):
    """Part of the half of A0D2 that `bcss_model` was not trained on."""
    return tifffile.imread(slide_path("A0D2"))[-1100:, 600:1800]


def blurred(pixels):
    return cv2.GaussianBlur(pixels, (0, 0), 1.5 / MPP)


def test_unseen_tissue_of_the_same_kind_is_ok(bcss_model, unseen, tmp_path):
    slide = save(tmp_path / "s.tiff", unseen, MPP)
    for region in None, (0, 0, 300, 300), (500, 500, 30, 30):
        found = svgpcr.predict(bcss_model, slide, region=region)
        assert (found.verdict, found.reasons) == ("ok", ())


@pytest.mark.parametrize(
    ("spoil", "mpp", "reason"),
    [
        (blurred, MPP, "100% of the tissue is blurred"),
        (lambda pixels: pixels[:600, :600], 2 * MPP, "pixel size may be too large"),
        (np.asarray, MPP / 2, "pixel size may be too small"),
    ],
)
def test_a_spoilt_slide_is_doubted_for_the_right_reason(
    svgpcr, bcss_model, unseen, tmp_path, spoil, mpp, reason
):
    slide = save(tmp_path / "s.tiff", spoil(unseen), mpp)
    warnings = svgpcr("predict", bcss_model, slide, "-o", tmp_path).stderr
    assert "The map of s.tiff is doubtful." in warnings and reason in warnings
    assert sum(words in warnings for words in ("blurred", "too large", "too small", "organ")) == 1
    svgpcr("measure", tmp_path, "-o", tmp_path / "t.csv", "--no-sheet")
    assert reason in (tmp_path / "t.csv").read_text(encoding="utf-8")


def test_focus_is_judged_where_the_map_is(bcss_model, unseen, tmp_path):
    slide = save(tmp_path / "s.tiff", np.hstack([unseen[:, :640], blurred(unseen[:, 640:])]), MPP)
    sharp, soft = (
        svgpcr.predict(bcss_model, slide, region=shapely.box(left, 0, left + 500, 700))
        for left in (0, 700)
    )
    assert sharp.comparison.out_of_focus == 0
    assert soft.comparison.out_of_focus == 1
    assert "is blurred" in " ".join(svgpcr.predict(bcss_model, slide).reasons)


def test_another_organ_is_doubted_also_by_a_published_model(bcss_model, data, tmp_path):
    svgpcr.load(bcss_model).anonymous().save(tmp_path / "published")
    colon = Image.open(min((data / "tissue" / "colon_glands" / "images").iterdir()))
    found = svgpcr.predict(tmp_path / "published", save(tmp_path / "s.tiff", np.array(colon), 0.62))
    assert found.verdict == "doubtful"
    assert found.comparison.novelty > 1


def test_the_comparison_is_the_same_in_any_blocks_and_from_the_cache(small_model, small_study):
    whole, parts, cached = (
        svgpcr.predict(small_model, small_study.held_out, block=block).comparison
        for block in (4096, 384, 384)
    )
    assert parts == cached
    assert 0 < whole.novelty < 1
    assert vars(parts) == pytest.approx(vars(whole), abs=0.02)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"novelty": 1.1}, "unlike that of the 2 slides"),
        ({"unsure": 0.6, "usually_unsure": 0.1}, "on 60% of the tissue, against 10% in training"),
    ],
)
def test_the_layer_holds_the_reason(tmp_path, change, reason):
    found = painted(tmp_path / "s.tiff", stripes((1, 9), (2, 9)))
    assert found.verdict == "ok"
    document = replace(found, comparison=replace(found.comparison, **change)).document()
    mark = document["attributes"]["svgpcr"]
    assert mark["verdict"] == "doubtful"
    assert reason in mark["reasons"][0]


def test_a_model_of_format_1_says_that_it_cannot_judge(tmp_path):
    found = svgpcr.predict(FORMAT_1 / "model.svgpcr", FORMAT_1 / "slide.tiff", output=tmp_path)
    row = svgpcr.measure(tmp_path).to_frame().iloc[0]
    assert found.verdict == row.verdict == "not judged"
    assert "cannot judge" in row.reasons
