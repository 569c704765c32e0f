"""What training reads, keeps and refuses."""

import itertools
import shutil

import numpy as np
import pytest
import shapely
import tifffile

from svgpcr.cache import FolderCache
from svgpcr.features.engines.shared import SharedEngine
from svgpcr.maps.dice import shapes_of
from svgpcr.options import RunOptions, TrainOptions
from svgpcr.sampling import selection
from svgpcr.sampling.cells import sample_cells
from svgpcr.simulate.slide import write_slide
from svgpcr.simulate.study import write_drawing, write_study
from svgpcr.slides.local import LocalSlide
from svgpcr.study.local import LocalStudy
from svgpcr.study.survey import survey
from svgpcr.trained.model import load_model
from tests.maps.helpers import mapped, save

TWO_SPOTS = {"tumor": shapely.box(200, 200, 300, 300), "stroma": shapely.box(320, 200, 420, 300)}


@pytest.fixture
def study(small_study, tmp_path):
    """One slide, on which one person drew two small squares in the first block."""
    folder = tmp_path / "study"
    folder.mkdir()
    shutil.copy(small_study.held_out, folder / "one.tiff")
    write_drawing(folder, "first", "one", TWO_SPOTS)
    return folder


@pytest.fixture
def blocks_computed(study, tmp_path, monkeypatch):
    """Samples the study through one cache, and returns how many blocks needed the network."""
    sparse, blocks = SharedEngine.sparse, set()

    def watched(engine, slide, cells, *rest):
        blocks.add(cells)
        return sparse(engine, slide, cells, *rest)

    monkeypatch.setattr(SharedEngine, "sparse", watched)

    def sample(options=TrainOptions(), **run):
        blocks.clear()
        cache = FolderCache(tmp_path / "cache")
        sample_cells(survey(LocalStudy(study)), options, RunOptions(**run), cache)
        return len(blocks)

    return sample


def test_after_an_edit_only_what_is_new_is_computed(study, blocks_computed):
    assert blocks_computed() == 1
    write_drawing(study, "second", "one", {"tumor": shapely.box(100, 330, 400, 500)})
    assert blocks_computed(TrainOptions(seed=3)) == 0
    write_drawing(study, "third", "one", {"tumor": shapely.box(300, 400, 400, 640)})
    assert blocks_computed() == 1


def test_a_changed_slide_or_setting_never_hits_a_stale_entry(study, blocks_computed):
    assert blocks_computed(precision="float32") == 1
    assert blocks_computed(precision="bfloat16") == 1
    assert blocks_computed(TrainOptions(stain="none"), precision="float32") == 1
    save(study / "one.tiff", tifffile.imread(study / "one.tiff")[::-1])
    assert blocks_computed(precision="float32") == 1


def test_only_annotated_regions_are_read(study, small_study, monkeypatch):
    write_slide(study / "one.tiff", np.tile(tifffile.imread(small_study.held_out), (6, 6, 1)), 0.5)
    read, boxes = LocalSlide.read, []

    def watched(slide, box, downsample):
        boxes.extend([box] * (downsample == 1))
        return read(slide, box, downsample)

    monkeypatch.setattr(LocalSlide, "read", watched)
    sample_cells(survey(LocalStudy(study)), TrainOptions(), RunOptions())
    stain_patches = [box for box in boxes if max(box.shape) <= 130]
    assert len(stain_patches) <= 96
    assert max(box.right for box in boxes if box not in stain_patches) <= 1536


def test_one_seed_gives_one_model(svgpcr, small_study, small_model, tmp_path):
    svgpcr("train", small_study.folder, "-o", tmp_path / "again")
    svgpcr("train", small_study.folder, "-o", tmp_path / "other", "--seed", 1)
    assert (tmp_path / "again").read_bytes() == small_model.read_bytes()
    assert load_model(tmp_path / "other").hash != load_model(small_model).hash


def test_outlines_on_glass_are_no_votes(svgpcr, study, tmp_path):
    write_drawing(study, "first", "one", {**TWO_SPOTS, "dust": shapely.box(0, 0, 30, 30)})
    assert "'dust' covers too little" in svgpcr("train", study, "-o", tmp_path / "model").stderr
    write_drawing(
        study, "first", "one", {"tumor": TWO_SPOTS["tumor"], "dust": shapely.box(0, 0, 30, 30)}
    )
    assert (
        "'dust' covers too little" in svgpcr("train", study, "-o", tmp_path / "m", status=1).stderr
    )
    assert not (tmp_path / "m").exists()


def test_people_who_each_draw_one_class_teach_as_well_as_one_who_draws_all(svgpcr, tmp_path):
    generated = write_study(tmp_path, small=True)
    scores = []
    for one_each in False, True:
        shutil.rmtree(generated.folder / "annotations")
        for slide, name in itertools.product(("slide-1", "slide-2"), generated.classes):
            drawn = {name: generated.truth[slide][name]} if one_each else generated.truth[slide]
            write_drawing(generated.folder, f"draws-{name}" if one_each else "all", slide, drawn)
        svgpcr("train", generated.folder, "-o", tmp_path / "model")
        found = shapes_of(mapped(tmp_path / "model", generated.held_out))
        truth = generated.truth["unseen"]
        scores.append([(found[name] & truth[name]).area / truth[name].area for name in truth])
    assert min(scores[0]) > 0.8
    np.testing.assert_allclose(scores[1], scores[0], atol=0.02)


def test_real_peoples_masks_train_as_a_study(svgpcr, data, tmp_path):
    names = ["other", "tumor", "stroma", "inflammation", "necrosis", "ignore"]
    rows = [f"{code},{name}" for code, name in enumerate(names)]
    (tmp_path / "classes.csv").write_text("\n".join(["code,label", *rows]))
    (tmp_path / "slides").symlink_to(data / "bcss_crowd" / "patches")
    (tmp_path / "annotations").symlink_to(data / "bcss_crowd" / "masks")
    svgpcr("train", tmp_path, "-o", tmp_path / "model", "--mpp", 0.25, "--expert", "expert")
    model = load_model(tmp_path / "model")
    assert model.annotators == ("NP1", "NP2", "NP21", "NP3", "NP8", "expert")
    tumor = model.classes.index("tumor")
    assert model.reliability_of("NP3")[:, tumor].argmax() == tumor


def test_train_and_the_report_say_how_much_was_used(svgpcr, study, tmp_path, monkeypatch):
    assert "using 100% of the drawn area" in svgpcr("train", study, "-o", tmp_path / "model").stdout
    halves = {"tumor": shapely.box(0, 0, 384, 768), "stroma": shapely.box(384, 0, 768, 768)}
    write_drawing(study, "first", "one", halves)
    monkeypatch.setattr(selection, "MOST_BLOCKS", 1)

    said = svgpcr("train", study, "-o", tmp_path / "model").stdout
    svgpcr("report", tmp_path / "model", "-o", tmp_path / "report.html")

    used = load_model(tmp_path / "model").crowd.used_share
    assert min(abs(used - ninths / 9) for ninths in range(2, 9)) < 0.001
    assert f"using {used:.0%} of" in said
    assert f"used {used:.0%} of" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_drawings_on_glass_and_a_class_that_the_map_contradicts_are_named(
    svgpcr, study, small_study, tmp_path
):
    truth = small_study.truth["unseen"]
    for person in "first", "second":
        write_drawing(study, person, "one", truth)
    assert not svgpcr("train", study, "-o", tmp_path / "model").stderr.count("drawn")

    glass = shapely.box(0, 0, 768, 768) - shapely.union_all(list(truth.values())).buffer(24)
    write_drawing(study, "shifted", "one", {"tumor": glass})
    write_drawing(study, "synonym", "one", {"cancer": truth["tumor"] & shapely.box(0, 0, 768, 400)})
    warnings = svgpcr("train", study, "-o", tmp_path / "model").stderr

    assert "of what shifted drew lies on glass" in warnings and "first drew" not in warnings
    assert "of what was drawn as 'cancer' as something else, mostly as 'tumor'" in warnings
