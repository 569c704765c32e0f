"""The `predict` command and the files that it writes."""

import csv
import json
import shutil

import large_image
import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image

from benchmarks.bcss import written_shapes
from svgpcr.cache import FolderCache
from svgpcr.features.engines.shared import SharedEngine
from svgpcr.grid import Grid
from svgpcr.maps.dice import dice
from svgpcr.simulate.slide import write_slide
from svgpcr.trained.model import load_model
from tests.maps.helpers import agreement, mapped, resized, save, texture, written_labels


@pytest.fixture(scope="module")
def out(svgpcr, small_model, small_study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    svgpcr(
        "predict",
        small_model,
        small_study.held_out,
        "-o",
        folder,
        "--probabilities",
        "--uncertainty",
    )
    return folder


def test_the_document_maps_an_unseen_slide(out, small_study):
    scores = dice(written_shapes(out / "unseen.json"), small_study.truth["unseen"], everywhere=True)
    assert min(scores.values()) > 0.75
    elements = json.loads((out / "unseen.json").read_bytes())["elements"]
    assert all(each["type"] == "polyline" and each["closed"] for each in elements)


def test_every_output_shows_the_same_map(out, small_model):
    classes, shapes = list(load_model(small_model).classes), written_shapes(out / "unseen.json")
    with tifffile.TiffFile(out / "unseen.labels.tiff") as tiff:
        labels, legend = tiff.asarray(), json.loads(tiff.pages[0].description)
    assert [legend["labels"][str(label)] for label in (1, 2, 3)] == classes
    traced = written_labels(out / "unseen.json", classes, Grid(legend["cell_px"]), labels.shape)
    np.testing.assert_array_equal(traced, np.where(labels == 255, 0, labels))

    with (out / "unseen.areas.csv").open() as table:
        areas = {row["class"]: float(row["area_mm2"]) for row in csv.DictReader(table)}
    counted = {name: (labels == at).sum() * 0.002**2 for at, name in enumerate(classes, 1)}
    assert areas == pytest.approx(counted)
    assert areas == pytest.approx({name: shapes[name].area * 0.0005**2 for name in classes}, 0.02)
    features = json.loads((out / "unseen.geojson").read_bytes())["features"]
    tumor = [
        f["geometry"] for f in features if f["properties"]["classification"]["name"] == "tumor"
    ]
    assert sum(shapely.geometry.shape(each).area for each in tumor) == pytest.approx(
        shapes["tumor"].area
    )

    probabilities = tifffile.imread(out / "unseen.probabilities.tiff", key=range(3))
    assert set(np.unique(probabilities.sum(axis=0))) == {0, 255}
    likeliest = (probabilities.argmax(axis=0) + 1) * probabilities.any(axis=0)
    assert agreement(likeliest, labels[::2, ::2]) > 0.9
    doubt, best = tifffile.imread(out / "unseen.uncertainty.tiff"), probabilities.max(axis=0)
    assert doubt[(best > 0) & (best < 150)].min() > np.median(doubt[best > 230])
    assert Image.open(out / "unseen.overlay.png").width == 768


def test_the_label_image_is_a_pyramid_that_viewers_open(svgpcr, small_model, small_study, tmp_path):
    pixels = np.full((2500, 2500, 3), 243, np.uint8)
    pixels[1500:2268, 100:868] = tifffile.imread(small_study.held_out)
    svgpcr("predict", small_model, save(tmp_path / "wide.tiff", pixels), "-o", tmp_path)
    assert len(tifffile.TiffFile(tmp_path / "wide.labels.tiff").series[0].levels) == 3
    source = large_image.open(tmp_path / "wide.labels.tiff")
    assert source.getMetadata()["mm_x"] == pytest.approx(0.002)
    labels = source.getRegion(format="numpy")[0][..., 0]
    assert {1, 2, 3} <= set(np.unique(labels[375:567, 25:217]))
    assert not labels[:360].any()


@pytest.mark.parametrize("mpp", [0.5, 0.25])
def test_a_shape_comes_back_at_its_place(svgpcr, small_model, tmp_path, mpp):
    """A rectangle of tumor, set into stroma."""
    pixels = texture("stroma", (640, 800))
    pixels[101:341, 403:723] = texture("tumor", (240, 320))
    slide = save(tmp_path / "planted.tiff", resized(pixels, 0.5 / mpp), mpp)
    svgpcr("predict", small_model, slide, "-o", tmp_path)
    found = max(
        shapely.get_parts(written_shapes(tmp_path / "planted.json")["tumor"]), key=shapely.area
    )
    planted = shapely.box(*np.array([403, 101, 723, 341]) * 0.5 / mpp)
    assert found.centroid.distance(planted.centroid) * mpp < 3
    assert (found & planted).area / (found | planted).area > 0.85


def test_as_a_biased_annotator_there_is_more_of_their_class(
    svgpcr, small_model, small_study, out, tmp_path
):
    svgpcr(
        "predict",
        small_model,
        small_study.held_out,
        "-o",
        tmp_path,
        "--as-annotator",
        "overcalls-tumor",
    )
    theirs = written_shapes(tmp_path / "unseen.as-overcalls-tumor.json")["tumor"]
    plain = written_shapes(out / "unseen.json")["tumor"]
    assert theirs.area > 1.05 * plain.area


def test_bad_slides_are_named_and_the_rest_finish(svgpcr, small_model, small_study, tmp_path):
    content = small_study.held_out.read_bytes()
    (tmp_path / "cut.tiff").write_bytes(content[: len(content) // 2])
    (tmp_path / "text.svs").write_text("not a slide")
    slides = [
        tmp_path / "cut.tiff",
        tmp_path / "text.svs",
        tmp_path / "gone.svs",
        small_study.held_out,
    ]
    result = svgpcr("predict", small_model, *slides, "-o", tmp_path / "out", status=1)
    lines = result.stderr.splitlines()
    assert all(slide.name in line for slide, line in zip(slides[:3], lines, strict=False))
    assert {path.name.split(".")[0] for path in (tmp_path / "out").glob("[!.]*")} == {"unseen"}


def test_a_region_that_misses_one_slide_is_still_mapped_on_the_next(
    svgpcr, small_model, small_study, tmp_path
):
    write_slide(tmp_path / "little.tiff", tifffile.imread(small_study.held_out)[:256, :256], 0.5)
    slides, region = (tmp_path / "little.tiff", small_study.held_out), "300,300,200,200"
    out = tmp_path / "out"
    result = svgpcr("predict", small_model, *slides, "-o", out, "--region", region, status=1)
    assert "The region lies outside little.tiff" in result.stderr
    assert {path.name.split(".")[0] for path in out.glob("[!.]*")} == {"unseen"}


def test_the_public_slides_are_mapped_or_refused_by_cause(svgpcr, bcss_model, data, tmp_path):
    slides = sorted((data / "slides").iterdir())
    region = "--region", "1000,1000,600,600"
    result = svgpcr("predict", bcss_model, *slides, "-o", tmp_path, *region, status=1)
    assert "tcga-cr-7395-01a-01-ts1.svs has no believable pixel size" in result.stderr
    svgpcr("predict", bcss_model, *slides, "-o", tmp_path, *region, "--mpp", 0.5)
    for each in slides:
        assert tifffile.imread(tmp_path / f"{each.stem}.region-1000-1000-600-600.labels.tiff").any()


@pytest.mark.parametrize("name", ["unseen.json", "unseen.geojson"])
def test_somebodys_work_is_never_replaced(svgpcr, small_model, small_study, out, tmp_path, name):
    shutil.copytree(out, tmp_path, dirs_exist_ok=True)
    svgpcr("predict", small_model, small_study.held_out, "-o", tmp_path)
    assert not (tmp_path / "unseen.uncertainty.tiff").exists()
    edited = json.loads((tmp_path / name).read_bytes())
    edited["elements" if name == "unseen.json" else "features"].pop()
    (tmp_path / name).write_text(json.dumps(edited))
    result = svgpcr("predict", small_model, small_study.held_out, "-o", tmp_path, status=1)
    assert name in result.stderr
    assert json.loads((tmp_path / name).read_bytes()) == edited


def test_two_slides_of_one_name_do_not_share_outputs(svgpcr, small_model, small_study, tmp_path):
    twin = shutil.copy(small_study.folder / "slide-1.tiff", tmp_path / "unseen.tif")
    result = svgpcr("predict", small_model, small_study.held_out, twin, "-o", tmp_path, status=1)
    assert "unseen.tif would replace" in result.stderr


def test_a_killed_run_resumes_from_its_finished_blocks(
    small_model, small_study, tmp_path, monkeypatch
):
    dense, computed = SharedEngine.dense, []

    def dying(engine, slide, cells, *rest):
        computed.append(cells)
        if len(computed) == 3:
            raise KeyboardInterrupt
        return dense(engine, slide, cells, *rest)

    monkeypatch.setattr(SharedEngine, "dense", dying)
    job = {"slide": small_study.held_out, "block": 384}
    with pytest.raises(KeyboardInterrupt):
        mapped(small_model, cache=FolderCache(tmp_path), **job)
    resumed = mapped(small_model, cache=FolderCache(tmp_path), **job)
    assert len(computed) == 3 + 2
    np.testing.assert_array_equal(resumed.labels, mapped(small_model, **job).labels)


def test_a_folder_stands_for_its_slides_and_regions_add_up(
    svgpcr, small_model, small_study, tmp_path
):
    regions = "--region", "200,200,100,100", "--region", "400,200,500,200,400,300"
    svgpcr("predict", small_model, small_study.folder, "-o", tmp_path, *regions)
    documents = sorted(tmp_path.glob("*.json"))
    assert [path.name.split(".")[0] for path in documents] == ["slide-1", "slide-2"]
    asked = shapely.box(200, 200, 300, 300) | shapely.Polygon([(400, 200), (500, 200), (400, 300)])
    found = shapely.union_all(list(written_shapes(documents[0]).values()))
    assert (found ^ asked).area < 0.02 * asked.area
