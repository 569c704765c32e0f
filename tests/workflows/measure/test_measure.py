"""`svgpcr measure`, on maps whose areas are known."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
import shapely

from svgpcr.simulate.study import write_drawing
from tests.maps.helpers import painted, stripes

COLUMN_MM2 = 50 * 0.004**2
ODD = "=1+<b>é"
BED = shapely.box(0, 0, 244, 400)
"""30.5 columns of cells."""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Three slides in `study`, and their maps in `maps`. The last is half unclassified."""
    monkeypatch.chdir(tmp_path)
    for name, cells in {
        "a": stripes((1, 10), (2, 30), (0, 10)),
        ODD: stripes((2, 50)),
        "z": stripes((1, 25), (255, 25)),
    }.items():
        painted(tmp_path / "study" / f"{name}.tiff", cells).save("maps")
    return tmp_path


@pytest.fixture
def measured(svgpcr, folder):
    def run(*flags):
        svgpcr("measure", "maps", "-o", "t.csv", *flags)
        return pd.read_csv("t.csv", index_col="map")

    return run


def test_each_map_has_its_areas_shares_ratios_patient_and_verdict(measured, folder):
    (folder / "study" / "slides.csv").write_text("slide,patient\na,P1\n")
    ratios = "--ratio", "tsr=Stroma / (tumor + stroma)", "--ratio", "odds=stroma/tumor"
    table = measured(*ratios, "--study", "study")
    assert list(table.slide) == [f"'{ODD}", "a", "z"]
    a, z = table.loc["a"], table.loc["z"]
    assert [a.stroma_mm2, a.tumor_mm2, a.tissue_mm2] == pytest.approx([0.008, 0.024, 0.032])
    assert [a.tumor_share, a.tsr, a.odds] == pytest.approx([0.75, 0.25, 1 / 3])
    assert [a.patient, a.model, a.verdict] == ["P1", "0123456789abcdef", "ok"]
    assert [z.unclassified_mm2, z.tissue_mm2, z.stroma_share] == pytest.approx([0.02, 0.04, 1])
    assert pd.isna(z.odds) and pd.isna(a.reasons)
    assert z.verdict == "doubtful" and "50% of the tissue is unclassified" in z.reasons


def test_the_sheet_shows_every_overlay_with_the_doubtful_first(measured, folder):
    measured()
    page = (folder / "t.html").read_text(encoding="utf-8")
    assert re.findall("<h2>(.*?) <span>(.*?)<", page) == [
        ("z", "doubtful"),
        ("=1+_b_é", "ok"),
        ("a", "ok"),
    ]
    assert page.count("data:image/jpeg") == 3
    assert "<b>" not in page


@pytest.mark.parametrize("within", ["Tumor Bed", "bed.geojson", "beds"])
def test_only_what_lies_within_an_outline_counts(measured, folder, within):
    (folder / "beds").mkdir()
    (folder / "study" / "svgpcr.yaml").write_text("ignore: [tumor bed]")
    for path in "bed.geojson", "beds/A.GeoJSON", "beds/z.tiff.json":
        (folder / path).write_text(shapely.to_geojson(BED))
    for slide in "az":
        write_drawing(folder / "study", "someone", slide, {"tumor bed": BED})
    table = measured("--within", within)
    assert table.stroma_mm2["a"] == pytest.approx(10 * COLUMN_MM2)
    assert table.tumor_mm2["a"] == pytest.approx(20.5 * COLUMN_MM2)
    assert table.unclassified_mm2["z"] == pytest.approx(5.5 * COLUMN_MM2)
    if within != "bed.geojson":
        assert pd.isna(table.tumor_mm2.iloc[0]) and "no outline" in table.reasons.iloc[0]


def test_without_its_label_image_a_map_is_measured_on_its_polygons(measured, folder):
    (folder / "bed.geojson").write_text(shapely.to_geojson(BED))
    for path in (folder / "maps").glob("*.tiff"):
        path.unlink()
    table = measured("--within", "bed.geojson")
    assert table.tumor_mm2["a"] == pytest.approx(20.5 * COLUMN_MM2, rel=0.01)
    assert pd.isna(table.unclassified_mm2["z"])


def test_paths_in_latin_1_are_shown_as_text(svgpcr, folder):
    name = os.fsdecode(b"r\xe9gion")
    (folder / f"{name}.geojson").write_text(shapely.to_geojson(shapely.box(900, 900, 999, 999)))
    svgpcr("measure", "maps", "-o", f"{name}.csv", "--within", f"{name}.geojson")
    assert "Within région.geojson: No tissue" in pd.read_csv(f"{name}.csv").reasons[0]


def test_regions_and_other_models_get_rows_of_their_own(measured, folder):
    other = painted(folder / "b.tiff", stripes((1, 20), (2, 30)), ("tissue", "tumor"), "another")
    replace(other, region=shapely.box(0, 0, 200, 400)).save("maps/more")
    table = measured()
    row = table.loc["more/b.region-0-0-200-400"]
    assert (row.slide, row.region, row.model) == ("b", "0-0-200-400", "another")
    assert [row.tissue_class_mm2, row.tissue_mm2] == pytest.approx([0.016, 0.02])
    assert pd.isna(row.stroma_mm2)


def test_an_edited_map_is_doubtful_and_one_that_was_only_saved_again_is_not(measured, folder):
    path = folder / "maps" / "a.json"
    document = json.loads(path.read_bytes())
    path.write_text(json.dumps(document, indent=1))
    assert measured().verdict["a"] == "ok"
    document["elements"].pop()
    path.write_text(json.dumps(document))
    assert "were edited" in measured().reasons["a"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["study", "-o", "t.csv"], "There is no map at study"),
        (["maps/a.geojson", "-o", "t.csv"], "There is no map at maps/a.geojson"),
        (["maps", "-o", "t.csv", "--within", "maps"], "both for"),
        (["maps", "-o", "study/a.tiff"], "may be someone's work"),
        (["maps", "-o", "t.html"], "ends in .csv"),
        (["maps", "-o", "t.csv", "--ratio", "r=fat/tumor"], "from these: tissue, unclassified,"),
        (["maps", "-o", "t.csv", "--ratio", "verdict=stroma/tumor"], "already a column verdict"),
        (["maps", "-o", "t.csv", "--within", "bed"], "No slide has an outline"),
        (["maps", "-o", "t.csv", "--evaluation", "study"], "by_slide.csv is missing"),
    ],
)
def test_refusals(svgpcr, folder, arguments, cause):
    assert cause in svgpcr("measure", *arguments, status=1).stderr
    assert not list(folder.glob("t.*"))


@pytest.mark.parametrize("name", ["a.json", "a.labels.tiff"])
def test_a_map_that_was_cut_short_is_named(svgpcr, folder, name):
    (folder / "bed.geojson").write_text(shapely.to_geojson(BED))
    os.truncate(folder / "maps" / name, (folder / "maps" / name).stat().st_size - 200)
    result = svgpcr("measure", "maps", "-o", "t.csv", "--within", "bed.geojson", status=1)
    assert f"{name} is damaged" in result.stderr


def test_measuring_does_not_load_torch(folder):
    run = [sys.executable, "-X", "importtime", "-m", "svgpcr_cli", "measure", "maps", "-o", "t.csv"]
    imported = subprocess.run(run, capture_output=True, text=True, check=True).stderr
    assert " shapely\n" in imported and " torch\n" not in imported
