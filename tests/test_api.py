"""The functions that a notebook calls. tests/test_docs.py runs the examples."""

import logging
from dataclasses import replace

import pytest
import shapely

import svgpcr
from svgpcr.errors import OptionError, SlideError
from tests.maps.helpers import painted, stripes


def test_every_result_is_brief_and_shows_itself_and_gives_a_frame(
    small_model, small_study, tmp_path
):
    study, model = str(small_study.folder), svgpcr.load(str(small_model))
    tissue_map = svgpcr.predict(model, str(small_study.held_out), output=str(tmp_path))
    results = svgpcr.check(study), svgpcr.evaluate(study, model=model), svgpcr.measure(tmp_path)
    for result in model, tissue_map, *results:
        assert len(repr(result)) < 150
        assert "<table" in result._repr_html_()
        assert len(result.to_frame())
    assert "data:image/png" in tissue_map._repr_html_()
    assert dict(tissue_map.to_frame().set_index("class").area_mm2) == tissue_map.areas_mm2


def test_names_stay_text_in_a_notebook_and_doubts_are_logged(tmp_path, caplog):
    found = painted(tmp_path / "s.tiff", stripes((1, 9), (2, 9)), ("<script>", "b"))
    found.save(tmp_path / "first")
    replace(found, model_hash="another").save(tmp_path / "second")
    with caplog.at_level(logging.WARNING, "svgpcr"):
        measured = svgpcr.measure(tmp_path)
    assert "from 2 models" in caplog.text
    for result in found, measured:
        assert "&lt;script&gt;" in result._repr_html_() and "<script" not in result._repr_html_()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"expert": "careful"}, "Did you mean experts"),
        ({"seed": "one"}, "seed cannot be 'one'"),
        ({"recipe": "finest"}, "choose from fine"),
    ],
)
def test_a_wrong_option_is_named(small_study, options, cause):
    with pytest.raises(OptionError, match=cause):
        svgpcr.train(small_study.folder, **options)


def test_a_lone_name_is_a_list_of_one(small_study):
    assert svgpcr.check(small_study.folder, experts="careful").survey.experts == ("careful",)


def test_a_missing_slide_is_an_error(small_model, tmp_path):
    with pytest.raises(SlideError, match=r"gone.svs"):
        svgpcr.predict(small_model, tmp_path / "gone.svs")
    with pytest.raises(SlideError, match="is a folder"):
        svgpcr.predict(small_model, tmp_path)


def test_a_tilde_is_the_home_folder_wherever_a_path_is_taken(small_model, tmp_path, monkeypatch):
    home = tmp_path / "home"
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path)
    svgpcr.load(small_model).save("~/model")
    painted(home / "s.tiff", stripes((1, 9), (2, 9))).save("~/maps")
    (home / "bed.geojson").write_text(shapely.to_geojson(shapely.box(0, 0, 50, 50)))
    svgpcr.measure(["~/maps"], within="~/bed.geojson", output="~/cohort.csv")
    assert svgpcr.load("~/model").hash == svgpcr.load(small_model).hash
    assert list(tmp_path.iterdir()) == [home] and (home / "cohort.csv").exists()
