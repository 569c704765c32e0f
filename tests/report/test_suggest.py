"""The review queue and the work plan, through the command."""

import itertools
import json
import shutil
from collections import Counter

import pytest
import shapely
import tifffile

from svgpcr.annotations.layers import is_untouched
from svgpcr.simulate.slide import write_slide
from svgpcr.simulate.study import write_drawing
from svgpcr.slides.glass import measure_glass
from svgpcr.study.local import LocalStudy
from svgpcr.study.survey import survey
from svgpcr.trained.model import load_model
from svgpcr.workflows.suggest import workflow


def box_of(row):
    left, top, width, height = (int(row[key]) for key in ("left", "top", "width", "height"))
    return shapely.box(left, top, left + width, top + height)


def drawings_of(study):
    return {slide.name: slide.drawn for slide in survey(LocalStudy(study)).slides}


@pytest.fixture
def study(three, generated, tmp_path):
    """A copy of the study of three, with a slide that nobody has drawn on."""
    folder = shutil.copytree(three.study, tmp_path / "study")
    shutil.copyfile(generated.held_out, folder / "unseen.tiff")
    return folder


@pytest.fixture
def suggested(three, svgpcr, tmp_path):
    def run(study, *arguments, model=three.model):
        return svgpcr("suggest", model, study, "-o", tmp_path / "out", *arguments).output

    return run


def test_the_queue_starts_with_real_mistakes(three, generated, suggested, read_table, tmp_path):
    suggested(three.study, "--reviews", 20)

    queue, drawn = read_table(tmp_path / "out/review.csv"), drawings_of(three.study)
    shares = [float(row["wrong_share"]) for row in queue]
    assert len(queue) == 20 and shares == sorted(shares, reverse=True)
    for row in queue[:5]:
        truth, square = generated.truth[row["slide"]], box_of(row)
        doubted = drawn[row["slide"]][row["annotator"]][row["drawn_as"]] & square
        assert (doubted - truth[row["drawn_as"]]).area > 0.6 * square.area
        assert max(truth, key=lambda name: (doubted & truth[name]).area) == row["likely"]
    assert {row["annotator"] for row in queue} == {"overcalls-tumor", "careless"}


def test_the_plan_shares_out_undrawn_tissue_evenly(
    study, generated, suggested, read_table, tmp_path
):
    suggested(study, "--regions", 2, "--region-um", 60)

    plan = read_table(tmp_path / "out/plan.csv")
    assert Counter(row["annotator"] for row in plan) == dict.fromkeys(generated.counts, 2)
    assert {row["slide"] for row in plan} == {"unseen"}
    led = [box_of(row) for row in plan if row["reason"] == "new tissue"]
    followed = [box_of(row) for row in plan if row["reason"] == "to measure reliability"]
    assert len(led) == len(followed) == 3 and len(set(followed)) == 1
    tissue = shapely.union_all(list(generated.truth["unseen"].values()))
    for first, second in itertools.permutations([*led, followed[0]], 2):
        assert first.area == 120**2 and (first & second).area == 0
        assert (first & tissue).area > 0.25 * first.area


def test_layers_mark_the_same_places_and_replace_older_ones(study, suggested, read_table, tmp_path):
    suggested(study, "--region-um", 60)

    layers = tmp_path / "out/layers"
    for kind in "review", "plan":
        rows, marked = read_table(tmp_path / f"out/{kind}.csv"), []
        for path in layers.glob(f"*.{kind}.json"):
            document = json.loads(path.read_bytes())
            assert is_untouched(document)
            marked += [(path.name, *one["center"][:2]) for one in document["elements"]]
        places = [(f"{row['slide']}.{kind}.json", *box_of(row).centroid.coords[0]) for row in rows]
        assert sorted(marked) == sorted(places) != []

    (layers / "mine.json").write_text('{"name": "mine", "elements": []}')
    (study / "unseen.tiff").unlink()
    suggested(study, "--region-um", 60)
    assert not (layers / "unseen.plan.json").exists() and (layers / "mine.json").exists()


def test_qupath_gets_the_same_places_and_they_never_vote(study, suggested, read_table, tmp_path):
    suggested(study, "--region-um", 60)

    before = drawings_of(study)
    for kind in "review", "plan":
        rows, marked = read_table(tmp_path / f"out/{kind}.csv"), []
        for path in (tmp_path / "out/layers").glob(f"*.{kind}.geojson"):
            slide, features = path.name.split(".")[0], json.loads(path.read_bytes())["features"]
            marked += [(slide, shapely.geometry.shape(one["geometry"]).bounds) for one in features]
            names = {row["annotator"] for row in rows if row["slide"] == slide}
            assert names <= {word for one in features for word in one["properties"]["name"].split()}
            # QuPath exports the features alone, and someone may have given them a class.
            for one in features:
                one["properties"]["classification"] = {"name": "tumor"}
            (study / "annotations" / kind).mkdir(exist_ok=True)
            (study / "annotations" / kind / f"{slide}.geojson").write_text(json.dumps(features))
        assert sorted(marked) == sorted((row["slide"], box_of(row).bounds) for row in rows) != []
    assert drawings_of(study) == before


def test_nobody_is_sent_back_to_their_own_drawing(three, suggested, read_table, tmp_path):
    output = suggested(three.study, "--regions", 100, "--region-um", 60)

    plan, drawn = read_table(tmp_path / "out/plan.csv"), drawings_of(three.study)
    assert "Too little tissue was found" in output
    assert "second opinion" in {row["reason"] for row in plan}
    for row in plan:
        own = shapely.union_all(list(drawn[row["slide"]][row["annotator"]].values()))
        assert (own & box_of(row)).area < 0.6 * box_of(row).area


def test_a_newcomer_shares_a_region_and_only_the_roster_works(
    study, generated, suggested, read_table, tmp_path
):
    write_drawing(study, "newcomer", "unseen", {"ink": shapely.box(300, 300, 340, 340)})
    (study / "svgpcr.yaml").write_text("roster: [Newcomer, careful]")

    output = suggested(study, "--region-um", 60)

    assert "has not measured newcomer" in output and "has no class ink" in output
    plan = read_table(tmp_path / "out/plan.csv")
    assert [row["annotator"] for row in plan] == ["careful"] * 3 + ["newcomer"] * 3
    assert box_of(plan[0]) == box_of(plan[3])


def test_nobody_is_sent_to_annotate_ink(study, suggested, read_table, tmp_path):
    pixels = tifffile.imread(study / "unseen.tiff")
    pixels[256:512] = pixels[256:512] * (0.15, 0.7, 0.3)
    write_slide(study / "unseen.tiff", pixels, 0.5)

    suggested(study, "--regions", 2, "--region-um", 60)

    plan = [row for row in read_table(tmp_path / "out/plan.csv") if row["slide"] == "unseen"]
    ink = shapely.box(0, 256, 768, 512)
    assert plan and not any(ink.contains(box_of(row).centroid) for row in plan)


def test_a_damaged_undrawn_slide_is_named_and_passed_over(study, suggested, read_table, tmp_path):
    (study / "broken.tiff").write_bytes(b"II*\0 and no more")

    assert "broken is left out of the plan" in suggested(study, "--region-um", 60)
    assert len(read_table(tmp_path / "out/plan.csv")) == 9


def test_only_so_many_undrawn_slides_are_opened(three, study, monkeypatch):
    for number in range(40):
        (study / f"more-{number}.tiff").hardlink_to(study / "unseen.tiff")
    opened, local = set(), LocalStudy(study)
    surveyed, slide = survey(local), local.slide
    monkeypatch.setattr(local, "slide", lambda name: opened.add(name) or slide(name))

    found = workflow.suggest(load_model(three.model), surveyed, local)

    assert len(opened) == 7
    assert len(found.plan) == 9 and {task.slide for task in found.plan} <= opened


def test_the_tissue_of_a_slide_is_found_only_once(study, suggested, monkeypatch, tmp_path):
    measured = []
    monkeypatch.setenv("SVGPCR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(
        "svgpcr.slides.tissue_finder.measure_glass",
        lambda overview: measured.append(overview) or measure_glass(overview),
    )
    suggested(study, "--regions", 50)
    assert len(measured) == len(LocalStudy(study).slide_names)
