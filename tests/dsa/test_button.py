"""A pathologist who may annotate a folder, but not write to it, presses Run SVGPCR."""

import io
import json
import re
from statistics import mean
from urllib.parse import unquote

import numpy as np
import pytest
import shapely
import tifffile
from girder_client import HttpError
from playwright.sync_api import expect

from stack.processes import wait_until
from svgpcr.maps.dice import dice
from svgpcr.simulate.slide import write_slide
from svgpcr.simulate.study import MPP
from svgpcr_client.conventions.jobs import TOKEN
from tests.dsa.helpers import SLIDE, document_of, last_job, layers_on, shapes_of

pytestmark = pytest.mark.dsa


def test_the_dialog_lists_everyone_and_links_the_report(click, study):
    assert click.people_listed == sorted(study.annotators)
    assert all(name in click.report_text for name in study.annotators)


def test_the_legend_gives_each_class_its_colour_area_and_share(click, anna):
    document = document_of(click.layer_id, anna)
    colors = {element["group"]: element["lineColor"] for element in document["elements"]}
    areas = {name: shape.area * (MPP / 1000) ** 2 for name, shape in shapes_of(document).items()}
    rows = [row for row in click.legend if row[0] != "unclassified"]

    assert [name for name, *_ in rows] == list(areas)
    for name, area, share, color in rows:
        assert float(area.removesuffix(" mm²")) == pytest.approx(areas[name], rel=0.02)
        assert int(share[:-1]) == pytest.approx(100 * areas[name] / sum(areas.values()), abs=1)
        assert color == colors[name]
    assert document["name"].endswith("whole slide, private")


def test_the_job_downloaded_no_slide_and_its_token_is_dead(click, dsa, anna):
    job = dsa.server.admin.client.get(f"job/{click.job_id}")
    [token] = set(TOKEN.findall("".join(job["log"])))
    assert "--slide_file" not in job["kwargs"]["container_args"]
    assert (
        anna.client.sendRestRequest("GET", "token/current", headers={"Girder-Token": token}) is None
    )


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
        f"job/{click.job_id}",
        *(f"file/{file['_id']}/download" for file in files),
    ):
        with pytest.raises(HttpError, match="error 403"):
            other.client.get(path)
    assert layers_on(slide_id, other) == []
    assert other.client.get(f"svgpcr/item/{slide_id}")["reportFileId"] is None


def test_a_view_is_mapped_with_the_same_model_and_replaces_only_what_she_left_alone(
    click, study, anna, demo, visit
):
    slide_id, other = study.slide_ids["slide-2"], study.annotators["careless"]
    with visit(anna, slide_id) as viewer:
        viewer.zoom_in(shift_px=0)
        view = map(float, re.search("bounds=([^&]*)", unquote(viewer.page.url))[1].split(",")[:4])
        viewer.open_dialog()
        viewer.dialog.get_by_label("Share the map").check()
        shared = viewer.run()

        viewer.reload()
        viewer.open_dialog()
        described = viewer.run()
        wait_until(lambda: list(viewer.drawn()) == [described], "the shared map to be hidden")

        def describe(text="For the tumor board"):
            """HistomicsUI reloads its list soon after a job, and drops an edit that is open."""
            viewer.listed(described).locator(".h-edit-annotation-metadata").click()
            viewer.page.locator("#h-annotation-description").fill(text)
            viewer.page.locator(".modal .h-submit").click()
            viewer.page.locator(".modal-backdrop").wait_for(state="detached")
            viewer.page.wait_for_timeout(1000)
            return document_of(described, anna).get("description") == text

        wait_until(describe, "the description to be saved")
        latest = viewer.run()

        viewer.reload()
        assert (viewer.wait_for_new_layer({}), list(viewer.drawn())) == (latest, [latest])
        viewer.listed(latest).locator(".h-annotation-name").click()
        expect(viewer.page.locator("#g-alerts-container")).to_contain_text(
            "To make a correction count"
        )
        assert viewer.classes_on_offer() == sorted(["default", *demo.classes])

    assert layers_on(slide_id, anna) == [shared, described, latest]
    assert layers_on(slide_id, other) == [shared]
    mapped = shapely.union_all(list(shapes_of(document_of(shared, other)).values()))
    tissue_in_view = shapely.union_all(list(demo.truth["slide-2"].values())) & shapely.box(*view)
    assert mapped.bounds == pytest.approx(tissue_in_view.bounds, abs=32)
    models = {
        document_of(layer, anna)["attributes"]["svgpcr"]["model"]
        for layer in (click.layer_id, shared)
    }
    assert len(models) == 1
    assert "the earlier model is used" in "".join(last_job(anna)["log"])


def test_the_analyses_menu_maps_a_drawn_rectangle_with_a_picked_model(
    dsa, click, study, anna, visit, screenshot
):
    with visit(anna, study.slide_ids["unseen"]) as viewer:
        page = viewer.page
        page.locator(".h-analyses-dropdown-link").click()
        for entry in (*dsa.image.split(":"), "PredictSVGPCR"):
            page.locator(".h-analyses-dropdown").get_by_text(entry, exact=True).click()
        panel = page.locator("#h-analysis-panel")
        expect(panel.locator("#slide")).to_have_value("unseen.tiff")
        expect(panel.locator("#overlap")).to_be_hidden()
        panel.locator(".s-control-item:has(#model) .s-select-file-button").click()
        page.locator(".g-hierarchy-root-container select").select_option(label="Home")
        page.locator(".g-folder-list-link", has_text="SVGPCR (private)").click()
        page.locator(".g-item-list-link", has_text="Model of").first.click()
        expect(panel.locator("#model")).to_have_value("model.safetensors")
        page.locator(".modal-backdrop").wait_for(state="detached")
        panel.locator(".s-select-region-button").first.click()
        page.mouse.move(450, 200)
        page.mouse.down()
        page.mouse.move(850, 550, steps=4)
        page.mouse.up()
        expect(panel.locator("#region")).not_to_have_value(re.compile("^-1"))
        left, top, width, height = map(float, panel.locator("#region").input_value().split(","))
        panel.get_by_role("button", name="Submit").first.click()
        layer_id = viewer.wait_for_new_layer({})
        screenshot(viewer, "analyses")

    mapped = shapely.union_all(list(shapes_of(document_of(layer_id, anna)).values()))
    assert mapped.bounds == pytest.approx((left, top, left + width, top + height), abs=2)


def test_cancel_stops_a_long_job_even_after_a_reload(
    dsa, click, study, anna, demo, visit, tmp_path
):
    large = tmp_path / "large.tiff"
    write_slide(large, np.tile(tifffile.imread(demo.held_out), (6, 6, 1)), MPP)
    slide_id = dsa.server.admin.client.uploadFileToFolder(study.folder_id, str(large))["itemId"]
    with visit(anna, slide_id) as viewer:
        viewer.open_dialog()
        viewer.dialog.get_by_label("Whole slide").check()
        viewer.press("Run")
        dsa.hold_job(at="Mapping")  # Docker lets it go on once it is told to stop.
        viewer.reload()
        viewer.open_dialog()
        viewer.press("Cancel job")
        assert "Cancelled" in viewer.outcome()

    assert dsa.running_jobs() == []
    assert layers_on(slide_id, anna) == []
    dsa.server.admin.client.delete(f"item/{slide_id}")


def test_with_nothing_to_learn_from_it_says_what_to_draw(dsa, study, anna, demo, visit):
    """The only drawings are in a document that she may not read; then she draws one class."""
    admin, other = dsa.server.admin, study.annotators["careless"]
    folder = dsa.server.add_folder("<i>New</i>", {anna.id: 0, other.id: 0})
    slide_id = admin.client.uploadFileToFolder(folder["_id"], str(demo.held_out))["itemId"]

    settings = b"classes: [mucin]"
    admin.client.uploadFile(
        folder["_id"], io.BytesIO(settings), "svgpcr.yaml", len(settings), "folder"
    )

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
        viewer.new_annotation("Empty")
        expect(viewer.page.locator(".h-style-group option")).to_have_text(["default", "mucin"])
        viewer.open_dialog()
        expect(viewer.dialog).to_contain_text("Nobody has drawn in “<i>New</i>” yet")
        viewer.press("Close")
        draw(anna, "<b>tumor</b>")
        viewer.open_dialog()
        expect(viewer.dialog.locator(".svgpcr-people td")).to_have_text(
            [anna.login, "<b>tumor</b> (1)"]
        )
        viewer.press("Run")
        outcome = viewer.outcome()
        viewer.reload()
        viewer.open_dialog()
        assert viewer.outcome() == f"The last run failed. {outcome}"

    assert not re.search("--|`|Traceback", outcome)
    assert "tumor" in outcome
    assert "class" in outcome
    log = "".join(last_job(anna)["log"])
    assert f"Read the work of {anna.login} in " in log
