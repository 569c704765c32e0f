"""A pathologist who may annotate a folder, but not write to it, presses Run SVGPCR."""

import json
import re
import time
from dataclasses import dataclass
from statistics import mean
from urllib.parse import unquote

import numpy as np
import pytest
import shapely
import tifffile
from girder_client import HttpError
from playwright.sync_api import expect

from svgpcr.maps.dice import dice
from svgpcr.simulate.slide import write_slide
from svgpcr.simulate.study import MPP

pytestmark = pytest.mark.dsa

SLIDE = "slide-1"


def shapes_of(document):
    shapes = {}
    for element in document["elements"]:
        polygon = shapely.force_2d(shapely.Polygon(element["points"], element.get("holes")))
        shapes.setdefault(element["group"], []).append(polygon)
    return {name: shapely.union_all(polygons) for name, polygons in shapes.items()}


def layers_on(slide_id, person):
    listed = person.client.get("annotation", {"itemId": slide_id, "limit": 0})
    return [one["_id"] for one in listed if "svgpcr" in one["annotation"].get("attributes", {})]


def document_of(layer_id, person):
    return person.client.get(f"annotation/{layer_id}")["annotation"]


@dataclass(frozen=True)
class Click:
    people_listed: list[str]
    layer_id: str
    shapes_painted: int
    report_url: str
    report_text: str


@pytest.fixture(scope="module")
def anna(study):
    return study.annotators["careful-1"]


@pytest.fixture(scope="module")
def click(study, anna, visit, screenshot):
    with visit(anna, study.slide_ids[SLIDE]) as viewer:
        viewer.open_dialog()
        people = viewer.dialog.locator("tbody td:first-child").all_inner_texts()
        expect(viewer.dialog.get_by_text("Latest report")).to_be_hidden()
        viewer.dialog.get_by_label("Whole slide").check()
        screenshot(viewer, "dialog")
        viewer.press("Run")
        viewer.dialog.locator(".progress-bar:not([style='width: 0%;'])").wait_for()
        assert "The map is on the slide" in viewer.outcome()
        layer_id = viewer.wait_for_new_layer({})
        screenshot(viewer, "map")
        with viewer.page.context.expect_page() as opened:
            viewer.dialog.get_by_text("Latest report").click()
        report = opened.value.url, opened.value.locator("body").inner_text()
        return Click(people, layer_id, viewer.drawn()[layer_id], *report)


def test_the_dialog_lists_everyone_and_links_the_report(click, study):
    assert click.people_listed == sorted(study.annotators)
    assert all(name in click.report_text for name in study.annotators)


def test_the_layer_is_painted_and_as_good_as_the_local_commands(
    click, anna, demo, svgpcr, tmp_path
):
    model = tmp_path / "model.safetensors"
    svgpcr("train", demo.folder, "-o", model)
    svgpcr("predict", model, demo.folder / f"{SLIDE}.tiff", "-o", tmp_path)
    local = json.loads((tmp_path / f"{SLIDE}.json").read_text())
    posted = document_of(click.layer_id, anna)

    there, here = (
        mean(dice(shapes_of(one), demo.truth[SLIDE]).values()) for one in (posted, local)
    )

    print(f"Dice: {there:.4f} by the button, {here:.4f} by the command")
    assert click.shapes_painted == len(posted["elements"])
    assert there > 0.85
    assert there == pytest.approx(here, abs=0.01)


def test_nobody_else_reads_her_layer_model_report_or_job(click, study, anna):
    other, slide_id = study.annotators["careless"], study.slide_ids[SLIDE]
    [private] = anna.client.listFolder(anna.id, "user", name="SVGPCR (private)")
    items = list(anna.client.listItem(private["_id"]))
    assert {item["meta"]["svgpcr"]["kind"] for item in items} == {"cache", "model"}
    files = [file for item in items for file in anna.client.listFile(item["_id"])]
    assert any(file["_id"] in click.report_url for file in files)

    for path in (
        f"annotation/{click.layer_id}",
        f"job/{anna.client.get('job')[0]['_id']}",
        *(f"file/{file['_id']}/download" for file in files),
    ):
        with pytest.raises(HttpError, match="error 403"):
            other.client.get(path)
    assert layers_on(slide_id, other) == []
    assert other.client.get(f"svgpcr/item/{slide_id}")["reportFileId"] is None


def test_a_shared_view_is_mapped_with_the_same_model_and_replaced_by_a_rerun(
    click, study, anna, demo, visit
):
    slide_id, other = study.slide_ids["slide-2"], study.annotators["careless"]
    with visit(anna, slide_id) as viewer:
        viewer.zoom_in(shift_px=0)
        view = map(float, re.search("bounds=([^&]*)", unquote(viewer.page.url))[1].split(",")[:4])
        viewer.open_dialog()
        viewer.dialog.get_by_label("Share the map").check()
        first = viewer.run()
        second = viewer.run()
        assert list(viewer.drawn()) == [second] != [first]

    assert layers_on(slide_id, other) == [second]
    mapped = shapely.union_all(list(shapes_of(document_of(second, other)).values()))
    tissue_in_view = shapely.union_all(list(demo.truth["slide-2"].values())) & shapely.box(*view)
    assert mapped.bounds == pytest.approx(tissue_in_view.bounds, abs=32)
    models = {
        document_of(layer, anna)["attributes"]["svgpcr"]["model"]
        for layer in (click.layer_id, second)
    }
    assert len(models) == 1
    log = anna.client.get(f"job/{anna.client.get('job')[0]['_id']}")["log"]
    assert "the earlier model is used" in "".join(log)


def test_the_analyses_menu_maps_a_drawn_rectangle(click, study, anna, visit, screenshot):
    with visit(anna, study.slide_ids["unseen"]) as viewer:
        page = viewer.page
        page.locator(".h-analyses-dropdown-link").click()
        for entry in ("svgpcr", "local", "RunSVGPCR"):
            page.locator(".h-analyses-dropdown").get_by_text(entry, exact=True).click()
        panel = page.locator("#h-analysis-panel")
        expect(panel.locator("#slide")).to_have_value("unseen.tiff", timeout=60_000)
        expect(panel.locator("#overlap")).to_be_hidden()
        panel.locator(".s-select-region-button").first.click()
        page.mouse.move(450, 200)
        page.mouse.down()
        page.mouse.move(850, 550, steps=4)
        page.mouse.up()
        expect(panel.locator("#region")).not_to_have_value(re.compile("^-1"), timeout=60_000)
        left, top, width, height = map(float, panel.locator("#region").input_value().split(","))
        panel.get_by_role("button", name="Submit").first.click()
        layer_id = viewer.wait_for_new_layer({})
        screenshot(viewer, "analyses")

    mapped = shapely.union_all(list(shapes_of(document_of(layer_id, anna)).values()))
    assert mapped.bounds == pytest.approx((left, top, left + width, top + height), abs=2)


def test_cancel_stops_a_long_job_within_five_seconds_even_after_a_reload(
    dsa, click, study, anna, demo, visit, tmp_path
):
    large = tmp_path / "large.tiff"
    write_slide(large, np.tile(tifffile.imread(demo.held_out), (6, 6, 1)), MPP)
    slide_id = dsa.server.admin.client.uploadFileToFolder(study.folder_id, str(large))["itemId"]
    with visit(anna, slide_id) as viewer:
        viewer.open_dialog()
        viewer.dialog.get_by_label("Whole slide").check()
        viewer.press("Run")
        viewer.dialog.get_by_text("Cancel job").wait_for()
        viewer.page.reload()
        viewer.open_dialog()
        viewer.dialog.get_by_role("status").filter(has_text="Mapping").wait_for()
        assert len(dsa.running_jobs()) == 1

        pressed = time.monotonic()
        viewer.press("Cancel job")
        outcome = viewer.outcome()
        waited_s = time.monotonic() - pressed

    print(f"Cancelled in {waited_s:.1f} s")
    assert "Cancelled" in outcome
    assert waited_s < 5
    assert dsa.running_jobs() == []
    assert layers_on(slide_id, anna) == []


def test_a_reader_who_may_not_annotate_is_told_so(dsa, demo, installation, visit):
    admin = dsa.server.admin.client
    public = admin.createCollection("Teaching", public=True)["_id"]
    folder = admin.createFolder(public, "Slides", parentType="collection")["_id"]
    slide_id = admin.uploadFileToFolder(folder, str(demo.held_out))["itemId"]
    with visit(dsa.server.add_user("reader"), slide_id) as viewer:
        viewer.open_dialog()
        expect(viewer.dialog).to_contain_text("You may not annotate this folder")
        expect(viewer.dialog.get_by_role("button", name="Run")).to_be_disabled()


def test_with_nothing_to_learn_from_it_says_what_to_draw(dsa, study, anna, demo, visit):
    """The only drawings are in a document that she may not read; then she draws one class."""
    admin, other = dsa.server.admin, study.annotators["careless"]
    folder = dsa.server.add_folder("<i>New</i>", {anna.id: 0, other.id: 0})
    slide_id = admin.client.uploadFileToFolder(folder["_id"], str(demo.held_out))["itemId"]

    def draw(person, *groups):
        square = {"type": "rectangle", "width": 200, "height": 200}
        elements = [
            square | {"center": [500 + 300 * index, 500, 0], "group": group}
            for index, group in enumerate(groups)
        ]
        document = {"name": "Drawing", "elements": elements}
        return person.client.post("annotation", {"itemId": slide_id}, json=document)["_id"]

    only_his = json.dumps({"users": [{"id": other.id, "level": 2}]})
    other.client.put(f"annotation/{draw(other, 'fat', 'ink')}/access", {"access": only_his})

    with visit(anna, slide_id) as viewer:
        viewer.open_dialog()
        expect(viewer.dialog).to_contain_text("Nobody has drawn in “<i>New</i>” yet")
        viewer.press("Close")
        draw(anna, "<b>tumor</b>")
        viewer.open_dialog()
        expect(viewer.dialog.locator("tbody td")).to_have_text([anna.login, "<b>tumor</b> (1)"])
        viewer.press("Run")
        outcome = viewer.outcome()

    assert "tumor" in outcome
    assert "class" in outcome
    log = "".join(anna.client.get(f"job/{anna.client.get('job')[0]['_id']}")["log"])
    assert f"Read the work of {anna.login} in " in log
