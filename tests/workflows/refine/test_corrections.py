"""Corrections stand in their author's maps, and are only votes in anyone else's."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely
from scipy.spatial.distance import pdist

import svgpcr as api
from svgpcr.annotations.formats.dsa import read_documents
from svgpcr.annotations.layers import drawing_document
from svgpcr.annotations.raster import rasterize
from svgpcr.features.extractor import Extractor
from svgpcr.features.store import FeatureStore
from svgpcr.grid import Box
from svgpcr.options import RunOptions, SlideOptions
from svgpcr.sampling.votes import as_votes
from svgpcr.study.config import StudyConfig
from svgpcr.study.corrections import Corrections
from svgpcr.study.local import open_slide
from svgpcr.trained.head import Head
from svgpcr.trained.model import model_from_bytes
from svgpcr.trained.posterior import StudyPosterior
from svgpcr.workflows.refine.live import SPOT_UM, LiveSlide, doubtful_spot
from svgpcr.workflows.refine.teaching import Taught, refine
from svgpcr.workflows.report import report_tables
from svgpcr_client.conventions.study import is_anonymous_model


def inside(area, radius_px=30):
    """A disc in the widest part of an area."""
    return shapely.Point(shapely.maximum_inscribed_circle(area).coords[0]).buffer(radius_px)


def share(tissue_map, name, area):
    found = tissue_map.areas_within(area)
    return found.classes_mm2[name] / (found.classified_mm2 + found.unclassified_mm2)


def corrections_of(slide, areas):
    drawings = read_documents(drawing_document("Corrections", areas, {}), "corrections")
    return Corrections.of(slide, drawings, StudyConfig())


@pytest.fixture(scope="module")
def base(small_model):
    return api.load(small_model)


@pytest.fixture(scope="module")
def slide(small_study):
    return open_slide(small_study.held_out, SlideOptions())


@pytest.fixture(scope="module")
def truth(small_study):
    return small_study.truth[small_study.held_out.stem]


@pytest.fixture(scope="module")
def live(base, slide):
    return LiveSlide(base, slide)


@pytest.fixture(scope="module")
def strokes(base, truth):
    """She calls some of the second class by the first's name."""
    return {base.classes[0]: inside(truth[base.classes[1]])}


@pytest.fixture(scope="module")
def study(small_study, strokes, tmp_path_factory):
    folder = shutil.copytree(small_study.folder, tmp_path_factory.mktemp("corrected") / "study")
    shutil.copy(small_study.held_out, folder)
    path = folder / "annotations" / "careless" / f"{small_study.held_out.stem}.json"
    path.write_text(json.dumps(drawing_document("Corrections of mine", strokes, {})))
    return folder


@pytest.fixture(scope="module")
def hers(study, svgpcr):
    path = study.with_name("hers.svgpcr")
    said = svgpcr("train", study, "--corrections", "Careless", "-o", path).output
    assert "It follows the corrections of Careless." in said
    return api.load(path)


def test_her_map_follows_them_and_another_person_s_does_not(study, hers, slide, strokes):
    [(name, stroke)] = strokes.items()
    assert share(api.predict(hers, slide), name, stroke.buffer(-4)) == 1
    others = api.train(study)
    assert not others.corrections
    assert slide.header.stem in {work.slide for work in others.crowd.work}
    assert share(api.predict(others, slide), name, stroke) < 0.5


def test_a_copy_of_a_large_slide_keeps_them(base, small_study, strokes, tmp_path, monkeypatch):
    monkeypatch.setattr("svgpcr.slides.local.HASHED_BYTES", 1000)
    paths = small_study.held_out, Path(shutil.copy(small_study.held_out, tmp_path))
    original, copy = (open_slide(path, SlideOptions()) for path in paths)
    assert original.fingerprint != copy.fingerprint
    model = refine(base, [corrections_of(original, strokes)])
    assert model.corrections_on(copy) == model.corrections_on(original) != []
    cells = model.novelty.prototypes
    here, there = (Head(model, slide=one).balanced(cells) for one in (original, copy))
    assert here.equal(there)


def test_the_live_map_is_that_of_a_fresh_training(hers, live, slide, strokes):
    live.correct(corrections_of(slide, strokes))
    now, fresh = live.map(slide.header.bounds).labels, api.predict(hers, slide).labels
    assert np.mean((now == fresh)[fresh > 0]) > 0.99


def test_like_tissue_nearby_changes_and_undoing_restores_it(base, live, slide, truth, strokes):
    [(name, stroke)] = strokes.items()
    nearby = (stroke.buffer(30) - stroke.buffer(8)) & truth[base.classes[1]]
    live.correct(corrections_of(slide, strokes))
    assert share(live.map(slide.header.bounds), name, nearby) > 0.5
    live.correct(corrections_of(slide, {}))
    assert live.model is base
    assert share(live.map(slide.header.bounds), name, nearby) < 0.05


def test_a_new_class_spreads_to_its_like_and_no_further(base, live, slide, truth, tmp_path):
    first, second = (truth[name] for name in base.classes[:2])
    live.correct(corrections_of(slide, {"Mucin": inside(first)}))
    live.model.save(tmp_path / "model")
    mapped = api.predict(tmp_path / "model", slide)
    assert mapped.classes == (*base.classes, "Mucin")
    assert len(set(mapped.colors.values())) == len(mapped.classes)
    assert share(mapped, "Mucin", first & inside(first, 60) - inside(first)) > 0.25
    assert share(mapped, "Mucin", second) < 0.05
    assert not is_anonymous_model(live.model.to_bytes())


def test_a_new_class_leaves_what_is_known_of_the_crowd(
    base, live, slide, truth, small_study, tmp_path
):
    live.correct(corrections_of(slide, {"Mucin": inside(truth[base.classes[0]])}))
    live.model.save(tmp_path / "model")
    hers = api.load(tmp_path / "model")
    assert report_tables(hers) == report_tables(base)
    assert np.array_equal(hers.reliability[:, :-1, :-1], base.reliability)
    assert (hers.reliability[:, -1, -1] == 1).all()
    for model in hers, model_from_bytes(hers.anonymous().to_bytes(), "published"):
        areas = api.describe(model).trained_on.area_mm2
        assert areas == {**api.describe(base).trained_on.area_mm2, "Mucin": 0}

    size = len(base.classes)
    said = np.array([[1, 1, 2], [0, 2, 3], [3, 0, 0]], np.uint8)
    before, after = (
        StudyPosterior(model, base.annotators, ())(
            np.ones((3, len(model.classes))), as_votes(said, len(model.classes))
        )
        for model in (base, hers)
    )
    assert after[:, :size] == pytest.approx(before, abs=0.05)


def test_other_slides_change_less_but_learn_a_new_class_in_full(base, live, slide, strokes):
    [(name, stroke)] = strokes.items()
    cells = Taught.of(
        corrections_of(slide, strokes),
        FeatureStore(Extractor(base.features, RunOptions(), None), slide, base.projection),
    ).features[name]

    def chances(name):
        live.correct(corrections_of(slide, {name: stroke}))
        heads = Head(live.model, slide=slide), Head(live.model)
        return [
            float(head.balanced(cells)[:, live.model.classes.index(name)].mean()) for head in heads
        ]

    here, elsewhere = chances(name)
    assert here > 0.9 > 0.6 > elsewhere > Head(base).balanced(cells)[:, 0].mean()
    assert min(chances("Mucin")) > 0.5


def test_a_stroke_too_small_for_a_cell_or_on_glass_does_no_harm(base, live, slide, truth):
    name, glass = base.classes[0].upper(), shapely.box(0, 0, 6, 6)
    live.correct(corrections_of(slide, {name: glass}))
    assert live.model is base
    live.correct(corrections_of(slide, {name: inside(truth[base.classes[1]], 1) | glass}))
    mapped = live.map(slide.header.bounds)
    assert live.model is not base and mapped.classes == base.classes
    whole = Box(0, 0, *mapped.labels.shape[::-1])
    assert not mapped.labels[rasterize([glass], mapped.grid, whole) > 0].any()


def test_the_doubtful_spot_moves_on_once_it_is_corrected(base, live, slide):
    live.correct(corrections_of(slide, {}))
    stroke = shapely.Point(doubtful_spot(live.map(slide.header.bounds))).buffer(40)
    live.correct(corrections_of(slide, {base.classes[0]: stroke}))
    assert not stroke.contains(shapely.Point(doubtful_spot(live.map(slide.header.bounds))))


def test_the_next_spot_is_another_even_if_she_draws_nothing(live, slide):
    mapped = live.map(slide.header.bounds)
    spots = [live.next_spot(mapped) for _ in range(3)]
    assert spots[0] == doubtful_spot(mapped)
    assert pdist(spots).min() * slide.header.mpp > 0.9 * SPOT_UM


def test_publishing_drops_her_drawings(hers):
    assert hers.corrections and not hers.anonymous().corrections
    assert is_anonymous_model(hers.anonymous().to_bytes())


def test_models_that_follow_other_outlines_have_other_hashes(base, live, slide, strokes):
    """Stored models and cached maps are found again by the hash."""
    [(name, stroke)] = strokes.items()
    models = []
    for height in 6, 7:  # On glass, where it teaches nothing.
        live.correct(corrections_of(slide, {name: stroke | shapely.box(0, 0, 6, height)}))
        models.append(live.model)
    assert len({one.hash for one in (*models, live.model.anonymous())}) == 3
    assert base.anonymous().hash == base.hash


def test_a_person_without_corrections_is_refused(study, svgpcr):
    arguments = "train", study, "--corrections", "careful", "-o", study.with_name("none")
    assert "has no corrections by careful" in svgpcr(*arguments, status=1).output


def test_features_are_the_same_however_the_view_came_by_them(base, slide):
    extractor = Extractor(base.features, RunOptions(), None)
    at_once, panned = (FeatureStore(extractor, slide, base.projection) for _ in range(2))
    view = Box(20, 20, 90, 70)
    panned.within(view.moved(-18, -18))
    tissue = at_once.slide.has_tissue(at_once.grid, view)
    expected, found = (store.within(view)[tissue] for store in (at_once, panned))
    assert (expected - found).norm() < 0.01 * expected.norm()
