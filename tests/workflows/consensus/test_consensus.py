"""The consensus of a study's drawings, through the command where there is one."""

import json
import shutil
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile

import svgpcr as library
from svgpcr.annotations.layers import is_untouched
from svgpcr.annotations.raster import rasterize
from svgpcr.errors import OptionError, StudyError
from svgpcr.grid import Box, Grid
from svgpcr.maps.dice import dice
from svgpcr.maps.pyramid import read_description
from svgpcr.sampling.votes import as_votes
from svgpcr.simulate.study import write_drawing
from svgpcr.study.local import LocalStudy
from svgpcr.study.survey import survey
from svgpcr.workflows.consensus import drawings, workflow
from svgpcr.workflows.consensus.truth import Truth, consensus_document

GRID, CELLS = Grid(2), Box(0, 0, 384, 384)


@pytest.fixture(scope="module")
def model(small_model):
    return library.load(small_model)


@pytest.fixture(scope="module")
def surveyed(small_study):
    return survey(LocalStudy(small_study.folder))


@pytest.fixture(scope="module")
def written(svgpcr, small_study, small_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("consensus")
    svgpcr("consensus", small_study.folder, "--model", small_model, "-o", folder)
    return folder


def with_drawings(surveyed, drawn, **changes):
    slides = (replace(surveyed.slides[0], drawn=drawn),)
    return replace(surveyed, slides=slides, annotators=tuple(drawn), **changes)


def shapes_in(document, classes):
    found = dict.fromkeys(classes, shapely.Polygon())
    for element in document["elements"]:
        found[element["group"]] |= shapely.Polygon(element["points"], element.get("holes"))
    return found


def as_cells(shapes, classes):
    return rasterize([shapes.get(name, shapely.Polygon()) for name in classes], GRID, CELLS)


def test_a_class_too_small_to_learn_takes_no_other_tissue(small_study, tmp_path):
    study, truth = tmp_path / "study", small_study.truth["slide-1"]
    write_drawing(study, "right", "slide-1", truth)
    speck = {"necrosis": shapely.box(300, 300, 302, 302)}
    write_drawing(study, "stray", "slide-1", speck, {"necrosis": "#000000"})
    shutil.copy(small_study.folder / "slide-1.tiff", study)

    areas_mm2 = library.consensus(study).areas_mm2["slide-1"]
    assert areas_mm2["necrosis"] < 1e-5
    assert areas_mm2["tumor"] == pytest.approx(truth["tumor"].area * 0.0005**2, rel=0.02)


def test_it_is_truer_than_majority_vote(written, surveyed, small_study):
    classes, errors = small_study.classes, np.zeros(2)
    for one in surveyed.slides:
        said = np.stack([as_cells(shapes, classes) for shapes in one.drawn.values()], axis=2)
        voted, ours = said.any(axis=2), tifffile.imread(written / f"{one.name}.labels.tiff")
        np.testing.assert_array_equal(ours > 0, voted)
        truth = as_cells(small_study.truth[one.name], classes)[voted]
        majority = as_votes(said[voted], len(classes)).majority(0) + 1
        errors += np.sum(ours[voted] != truth), np.sum(majority != truth)
    assert errors[0] < errors[1] / 2


def test_a_slides_files_tell_one_story(written, small_study):
    document, classes = json.loads((written / "slide-1.json").read_bytes()), small_study.classes
    labels = tifffile.imread(written / "slide-1.labels.tiff")
    with tifffile.TiffFile(written / "slide-1.probabilities.tiff") as tiff:
        chances = np.stack([page.asarray() for page in tiff.pages])
    features = json.loads((written / "slide-1.geojson").read_bytes())["features"]

    assert is_untouched(document) and document["attributes"]["svgpcr"]["kind"] == "consensus"
    assert len(features) == len(document["elements"])
    assert np.mean(as_cells(shapes_in(document, classes), classes) == labels) > 0.999
    quads = labels.reshape(192, 2, 192, 2)
    lowest, highest = quads.min(axis=(1, 3)), quads.max(axis=(1, 3))
    np.testing.assert_array_equal(chances.sum(axis=0), 255 * (highest > 0))
    is_plain = (lowest == highest) & (lowest > 0)
    assert np.mean((chances.argmax(axis=0) + 1 == lowest)[is_plain]) > 0.9999
    legend = read_description(written / "slide-1.labels.tiff")
    assert (legend["cell_px"], legend["left_px"], legend["top_px"]) == (2, 0, 0)
    assert [legend["labels"][code] for code in "0123"] == ["not drawn", *classes]
    row = library.measure(written).to_frame().iloc[0]
    assert (row.slide, row.verdict) == ("slide-1", "ok")
    assert row.tumor_mm2 == pytest.approx(np.sum(labels == 3) * 0.001**2)


def test_it_keeps_to_what_was_drawn(model, surveyed, small_study):
    corner = shapely.box(330, 330, 700, 700)
    drawn = {
        person: {name: shape & corner for name, shape in shapes.items()}
        for person, shapes in surveyed.slides[0].drawn.items()
    }
    cut = with_drawings(surveyed, drawn)

    found = shapes_in(consensus_document(model, cut, "slide-1"), model.classes)

    assert corner.buffer(0.1).covers(shapely.union_all(list(found.values())))
    truth = {name: shape & corner for name, shape in small_study.truth["slide-1"].items()}
    assert min(dice(found, truth).values()) > 0.85
    assert consensus_document(model, cut, "slide-2")["elements"] == []


def test_an_experts_outline_comes_back_exactly_whatever_lies_under_it(model, surveyed):
    disc = shapely.Point(120, 120).buffer(119)
    assert Truth(model, surveyed).map("slide-1").tissue.on(GRID, CELLS)[20:32, 20:32].sum() == 0
    drawn = {"expert": {"lymphocytes": disc}, "other": {"tumor": disc.buffer(-9)}}
    overruled = with_drawings(surveyed, drawn, experts=("expert",))

    found = Truth(model.anonymous(), overruled).map("slide-1").polygons

    assert (shapely.MultiPolygon(found.pop("lymphocytes")) ^ disc).area < 1
    assert not any(found.values())


def test_more_people_on_a_spot_take_no_more_memory(model, surveyed, monkeypatch):
    monkeypatch.setattr(drawings, "MOST_VOTES", 2**16)
    shapes, peaks, areas = {"tumor": shapely.box(0, 0, 512, 512)}, [], []
    for count in 1, 16, 48:  # The first fills the cache.
        crowd = with_drawings(surveyed, {f"person {number}": shapes for number in range(count)})
        tracemalloc.start()
        areas.append(workflow.consensus(model, crowd).to_frame().area_mm2.sum())
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]
    assert areas == pytest.approx([0.256**2] * 3)


def test_without_a_model_it_trains_the_same_one_and_shows_itself(small_study, written, tmp_path):
    found = library.consensus(str(small_study.folder))

    assert len(repr(found)) < 80 and "<table" in found._repr_html_()
    assert len(found.to_frame()) == 6 and len(found.to_frame("dice")) == 9
    for path in found.write(tmp_path):
        assert path.read_bytes() == (written / path.name).read_bytes()
    alphas = pd.read_csv(tmp_path / "alpha.csv")
    pd.testing.assert_frame_equal(alphas, found.to_frame("alpha"), atol=1e-6)
    with pytest.raises(OptionError, match="slides are slide-1"):
        found.map("slide-3")


def test_it_replaces_only_its_own_unedited_files(
    svgpcr, small_study, small_model, written, tmp_path
):
    def run(folder, status):
        arguments = small_study.folder, "--model", small_model, "-o", folder
        return svgpcr("consensus", *arguments, status=status).output

    again, slide = shutil.copytree(written, tmp_path / "again"), small_study.folder / "slide-2.tiff"
    run(again, 0)
    assert "consensus map" in svgpcr("predict", small_model, slide, "-o", again, status=1).output
    (again / "dice.csv").write_text("my notes")
    assert "dice.csv is not an unedited result" in run(again, 1)
    svgpcr("predict", small_model, slide, "-o", tmp_path / "maps")
    assert "is the tissue map" in run(tmp_path / "maps", 1)
    assert not (tmp_path / "maps" / "slide-1.json").exists()


def test_it_never_votes_and_names_what_the_model_lacks(small_study, model, written, tmp_path):
    study = shutil.copytree(small_study.folder, tmp_path / "study")
    shutil.copytree(written, study, dirs_exist_ok=True)
    (study / "annotations" / "returned").mkdir()
    for name in "slide-1.json", "slide-2.geojson":
        shutil.copy(written / name, study / "annotations" / "returned")
    shutil.copy(small_study.held_out, study)
    write_drawing(study, "<new>", "unseen", {"ink": shapely.box(300, 300, 340, 340)})

    found = library.consensus(study, model=model)

    assert found.to_frame("dice").shape == (9, 9) and [*found.areas_mm2] == ["slide-1", "slide-2"]
    page = found._repr_html_()
    assert "has not measured &lt;new&gt;, whose" in page and "has no class ink" in page


def test_a_model_of_other_classes_or_with_training_options_is_refused(small_study, model, surveyed):
    with pytest.raises(OptionError, match="nothing is trained"):
        library.consensus(small_study.folder, model=model, recipe="fast")
    with pytest.raises(StudyError, match="any of the model's classes"):
        workflow.consensus(model, with_drawings(surveyed, {"a": {"ink": shapely.box(0, 0, 9, 9)}}))
