"""What is held out must leave no trace in training."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from PIL import Image

from svgpcr.cache import FolderCache
from svgpcr.features.extractor import feature_spec
from svgpcr.options import EvaluateOptions, RunOptions, SlideOptions, TrainOptions
from svgpcr.progress import silent
from svgpcr.sampling.cells import sample_cells
from svgpcr.simulate.slide import generate_slide
from svgpcr.slides.local import LocalSlide
from svgpcr.study.local import LocalStudy
from svgpcr.study.survey import SlideSurvey, Survey, survey
from svgpcr.workflows.evaluate.cross_validation import CrossValidation
from svgpcr.workflows.evaluate.splits import drawn_area, hold_out
from svgpcr.workflows.evaluate.workflow import evaluate


@pytest.mark.parametrize(("recipe", "most"), [("fast", 0.001), ("paper", 0.001), ("fine", 0.15)])
def test_repainting_the_test_region_changes_no_training_feature(recipe, most, tmp_path):
    """Except a little with `fine`, whose transformer sees the pixels of its whole tile."""
    pixels = generate_slide(1400, 400, 0.5, seed=0).pixels[120:280, 200:1200]
    repainted = np.hstack([pixels[:, :300] // 2, pixels[:, 300:]])
    drawn = {"x": {"a": shapely.box(0, 0, 750, 160), "b": shapely.box(750, 0, 1000, 160)}}
    # Stain is measured over a whole slide, labels unseen, just as when a new slide is mapped.
    options = TrainOptions(recipe=recipe, stain="none")

    def sampled(name, image, gap_px, projection=None):
        Image.fromarray(image).save(tmp_path / name)
        slide = SlideSurvey("slide", LocalSlide(tmp_path / name, SlideOptions(mpp=0.5)), drawn)
        whole = Survey((slide,), ("a", "b"), {}, ("x",))
        validation = CrossValidation(whole, options, RunOptions(), FolderCache(), silent)
        fold = hold_out(whole, {"slide": shapely.box(0, 0, 300, 160)}, gap_px or validation.gap_px)
        return sample_cells(fold.train, options, RunOptions(), projection=projection)

    def largest_change(gap_px=None):
        first = sampled("original.png", pixels, gap_px)
        second = sampled("repainted.png", repainted, gap_px, first.projection)
        change = np.linalg.norm(first.data.features - second.data.features, axis=1)
        return change.max() / np.linalg.norm(first.data.features, axis=1).mean()

    assert largest_change() < most < largest_change(gap_px=lambda slide: 1) / 3


def test_no_method_learns_from_a_test_region_nor_the_crowds_from_an_expert(study, monkeypatch):
    whole = survey(LocalStudy(study.folder), experts=["careful"])
    fits, tests, fit, cells = [], [], CrossValidation.fit, CrossValidation.cells

    def watched_fit(validation, train, sample, method):
        fits.append((method, train.annotators, shapely.multipoints(sample.base_xy)))
        return fit(validation, train, sample, method)

    def watched_cells(validation, test, trained):
        tests.append(drawn_area(test.slides[0]))
        return cells(validation, test, trained)

    monkeypatch.setattr(CrossValidation, "fit", watched_fit)
    monkeypatch.setattr(CrossValidation, "cells", watched_cells)
    options = EvaluateOptions(truth="reference", methods=("raykar", "svgp-gold"))
    evaluate(replace(whole, slides=whole.slides[:1]), options)

    training_annotators = {
        "raykar": {"careless", "overcalls-tumor"},
        "svgp-gold": {"careful", "reference"},
    }
    for (method, people, trained_on), test in zip(fits, np.repeat(tests, 2), strict=True):
        assert set(people) <= training_annotators[method]
        assert (
            trained_on.distance(test) > feature_spec(whole, TrainOptions(), RunOptions()).reach_px
        )
    assert sum(test.area for test in tests) == pytest.approx(drawn_area(whole.slides[0]).area, 0.01)
