"""A run's results in the viewer: whose they are, what replaces them, and the links to them."""

import csv
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.dsa.helpers import SLIDE, document_of, layers_on

pytestmark = pytest.mark.dsa


def test_a_colleagues_plot_of_the_folder_holds_none_of_her_map(click, study, anna, visit):
    """The plot adds other slides' documents that are named like those on show."""
    other, square = study.annotators["careless"], {"type": "rectangle", "width": 8, "height": 8}
    name, slide_id = document_of(click.layer_id, anna)["name"], study.slide_ids["unseen"]
    decoy = {
        "name": name,
        "display": {"visible": True},
        "elements": [square | {"center": [9, 9, 0]}],
    }
    posted = [
        other.client.post("annotation", {"itemId": item_id}, json=decoy)["_id"]
        for item_id in (slide_id, study.slide_ids["slide-2"])
    ]
    try:
        with visit(other, slide_id) as viewer:
            page = viewer.page
            viewer.wait_for_new_layer({})
            page.locator(".h-metadata-plot:not(.loading) .g-widget-metadata-plot-settings").click()
            page.get_by_label("Include data from other items").check()
            for axis in "xy":
                page.locator(f"#h-plot-series-{axis}").select_option(f"bbox.{axis}0")
            with page.expect_response(re.compile("plot/data")) as reply:
                page.locator(".modal .h-submit").click()
            plotted = reply.value.json()
    finally:
        for decoy_id in posted:
            other.client.delete(f"annotation/{decoy_id}")
    left = [column["key"] for column in plotted["columns"]].index("bbox.x0")
    assert {row[left] for row in plotted["data"]} == {5}
    assert study.slide_ids["slide-2"] in str(plotted["data"])


def test_a_reader_of_a_shared_map_gets_its_legend_and_may_not_run(dsa, click, study, anna, visit):
    admin, slide_id = dsa.server.admin.client, study.slide_ids[SLIDE]
    public = admin.createCollection("Teaching", public=True)["_id"]
    folder = admin.createFolder(public, "Slides", parentType="collection")["_id"]
    copy = admin.post(f"item/{slide_id}/copy", {"folderId": folder, "copyAnnotations": False})
    admin.post("annotation", {"itemId": copy["_id"]}, json=document_of(click.layer_id, anna))
    with visit(dsa.server.add_user("reader"), copy["_id"]) as viewer:
        viewer.open_dialog()
        expect(viewer.dialog).to_contain_text("You may not annotate this folder")
        expect(viewer.dialog.get_by_role("button", name="Run")).to_be_disabled()
        assert viewer.legend() == click.legend


def test_a_missing_pixel_size_is_asked_for_once_and_an_empty_map_says_so(
    dsa, click, study, anna, visit, screenshot, tmp_path
):
    admin = dsa.server.admin.client
    Image.fromarray(np.full((600, 800, 3), 255, np.uint8)).save(tmp_path / "glass.png")
    slide_id = admin.uploadFileToFolder(study.folder_id, str(tmp_path / "glass.png"))["itemId"]
    admin.post(f"item/{slide_id}/tiles")
    with visit(anna, slide_id) as viewer:
        viewer.open_dialog()
        viewer.press("Run")
        assert "Give this slide's pixel size first" in viewer.outcome()
        viewer.dialog.get_by_label("Pixel size").fill("0,5")
        viewer.press("Run")
        expect(viewer.dialog).to_contain_text("Doubtful. No tissue was found, so the map is empty")
        screenshot(viewer, "empty", for_docs=False)
        viewer.reload()
        viewer.open_dialog()
        expect(viewer.dialog.get_by_label("Pixel size")).to_have_value("0.5")

        with viewer.page.expect_download() as download:
            viewer.press("Table of all maps")
        rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
        assert "No tissue was found" in viewer.text_behind("Contact sheet")
    admin.delete(f"item/{slide_id}")

    [mapped], [glass] = ([row for row in rows if row["slide"] == one] for one in (SLIDE, "glass"))
    areas = document_of(click.layer_id, anna)["attributes"]["svgpcr"]["areas_mm2"]
    assert (glass["verdict"], float(mapped["tumor_mm2"])) == ("doubtful", areas["tumor"])


def test_the_review_queue_goes_from_slide_to_slide_and_the_evaluation_is_linked(
    click, study, anna, svgpcr_as, visit, screenshot
):
    svgpcr_as(anna, "dsa", "suggest", study.folder_id, "--reviews", 8, "--regions", 0)
    scored = "--model", click.report_url.split("/")[-2], "--truth", anna.login
    svgpcr_as(anna, "dsa", "evaluate", study.folder_id, *scored)
    route = f"svgpcr/item/{study.slide_ids[SLIDE]}"
    queue = anna.client.get(route)["queue"]
    turn = next(n for n, entry in enumerate(queue) if entry["itemId"] != queue[0]["itemId"])

    def is_at(entry, number, count):
        expect(viewer.dialog).to_contain_text(f"{number} of {count}, on {entry['slide']}")
        viewer.wait_for_layers([entry["layerId"], *entry["drawings"]])
        assert viewer.page.evaluate("painter.itemId") == entry["itemId"]
        # The viewer stops at the slide's edge, so an entry there is not in the middle.
        view, (x, y, *_) = viewer.page.evaluate("painter.viewer.bounds()"), entry["center"]
        assert view["left"] < x < view["right"] and view["top"] < y < view["bottom"]
        assert view["bottom"] - view["top"] < 800

    with visit(anna, study.slide_ids[SLIDE]) as viewer:
        viewer.open_dialog()
        assert anna.login in viewer.text_behind("Latest evaluation")
        viewer.press("Review queue (8)")
        for number, entry in enumerate(queue[:turn], 1):
            is_at(entry, number, 8)
            viewer.press("Next")
        is_at(queue[turn], turn + 1, 8)
        screenshot(viewer, "queue")
        viewer.press("Previous")
        is_at(queue[turn - 1], turn, 8)
        viewer.press("Dismiss")
        is_at(queue[turn], turn, 7)
        viewer.press("Back to the map")
        expect(viewer.dialog.get_by_text("Review queue (7)")).to_be_visible()
    assert queue[turn - 1]["id"] not in [entry["id"] for entry in anna.client.get(route)["queue"]]
    for layer_id in {entry["layerId"] for entry in queue}:
        anna.client.delete(f"annotation/{layer_id}")
    assert layers_on(study.slide_ids[SLIDE], anna) == [click.layer_id]
