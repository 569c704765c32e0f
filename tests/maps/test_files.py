"""Which files a map takes, and which it may replace."""

import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import shapely
import tifffile

from svgpcr.annotations.vectorize.trace import trace
from svgpcr.errors import OutputError
from svgpcr.maps import files
from svgpcr.maps.folders import read_mark
from svgpcr.maps.outputs.output import MapOutput
from svgpcr.maps.pyramid import read_description
from svgpcr.options import PredictOptions
from svgpcr.study.local import LocalStudy
from tests.maps.helpers import painted, stripes

HALVES = stripes((1, 25), (2, 25))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_a_region_and_an_annotators_map_lie_beside_the_whole_map(tmp_path):
    whole, out = painted(tmp_path / "s.tiff", HALVES), tmp_path / "out"
    whole.save(out)
    before = contents(out)
    triangles = [shapely.Polygon([(0, 0), (90, 0), (x, 90)]) for x in (0, 90)]
    for region in shapely.box(8, 16, 108, 66), *triangles:
        replace(whole, region=region).save(out)
    whole.as_annotator("../Zoë", np.eye(2)).save(out)
    assert before.items() < contents(out).items()
    names = {path.stem for path in out.glob("*.json")}
    assert len(names) == 5
    assert {"s", "s.region-8-16-100-50", "s.as-_._Zoë"} < names


def test_another_slide_of_the_same_name_is_refused_and_a_moved_one_is_not(tmp_path):
    first, second = (painted(tmp_path / name / "HE.tiff", HALVES) for name in "12")
    out = tmp_path / "out"
    first.save(out)
    before = contents(out)
    with pytest.raises(OutputError, match=r"2.HE.tiff would replace .* map of .*1.HE.tiff"):
        second.save(out)
    assert contents(out) == before
    assert read_mark(out / "HE.json")["slide"] == "HE.tiff"
    shutil.copytree(tmp_path / "1", tmp_path / "moved")
    replace(first, slide=LocalStudy(tmp_path / "moved").slide("HE"), model_hash="new").save(out)
    assert read_mark(out / "HE.json")["model"] == "new"


@pytest.mark.parametrize("has_receipt", [True, False])
def test_an_edited_table_is_kept_and_an_untouched_map_is_replaced(tmp_path, has_receipt):
    found, out = painted(tmp_path / "s.tiff", HALVES), tmp_path / "out"
    for _ in range(2):
        found.save(out)
        if not has_receipt:
            next(out.glob(".*receipt")).unlink()
    with (out / "s.areas.csv").open("a") as table:
        table.write("total,1\n")
    with pytest.raises(OutputError, match=r"s.areas.csv is not an unedited result"):
        found.save(out)


def test_runs_at_once_leave_the_files_of_one(tmp_path):
    options, out = PredictOptions(probabilities=True, uncertainty=True), tmp_path / "out"
    found = replace(painted(tmp_path / "s.tiff", HALVES), options=options)
    for _ in range(3):
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda model: replace(found, model_hash=model).save(out), "abcd"))
        models = [read_description(path)["model"] for path in out.glob("*.tiff")]
        assert models == [read_mark(out / "s.json")["model"]] * 3


def test_maps_inside_a_study_are_no_slides_and_no_drawings(tmp_path):
    found = painted(tmp_path / "s.tiff", HALVES)
    found = replace(found, options=PredictOptions(probabilities=True, uncertainty=True))
    for folder in tmp_path, tmp_path / "maps":
        found.save(folder)
        replace(found, region=shapely.box(0, 0, 99, 99)).save(folder)
    study = LocalStudy(tmp_path)
    assert list(study.slide_names) == ["s"]
    assert not [shape for drawing in study.drawings("s") for shape in drawing.shapes]


def test_areas_are_counted_on_the_cells_when_the_polygons_are_coarsened(tmp_path, monkeypatch):
    monkeypatch.setattr("svgpcr.maps.tissue_map.trace", partial(trace, max_vertices=500))
    cells = 1 + (np.random.default_rng(0).random((60, 60)) > 0.25).astype(np.uint8)
    found = painted(tmp_path / "s.tiff", cells)
    found.save(tmp_path)
    stroma_mm2 = (tifffile.imread(tmp_path / "s.labels.tiff") == 1).sum() * 0.002**2
    assert found.traced.coarsened
    assert sum(shapely.area(found.polygons["stroma"])) * 0.0005**2 < 0.9 * stroma_mm2
    assert f"stroma,{stroma_mm2:.6f}".rstrip("0") in (tmp_path / "s.areas.csv").read_text()
    assert read_mark(tmp_path / "s.json")["areas_mm2"]["stroma"] == pytest.approx(stroma_mm2)


def test_a_full_temporary_folder_is_one_line(
    svgpcr, small_model, small_study, tmp_path, monkeypatch
):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "posix_fallocate", full, raising=False)
    result = svgpcr("predict", small_model, small_study.held_out, "-o", tmp_path, status=1)
    (line,) = result.stderr.splitlines()
    assert "temporary folder" in line and "TMPDIR" in line


def test_a_new_output_takes_one_declaration(tmp_path, monkeypatch):
    extra = MapOutput(".list", lambda path, found: path.write_text(json.dumps(found.classes)))
    monkeypatch.setattr(files, "OUTPUTS", (*files.OUTPUTS, extra))
    for _ in range(2):
        assert tmp_path / "s.list" in painted(tmp_path / "s.tiff", HALVES).save(tmp_path)
    assert json.loads((tmp_path / "s.list").read_text()) == ["stroma", "tumor"]
