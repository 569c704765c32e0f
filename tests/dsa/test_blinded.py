"""A blinded study, from `assign`, through three people's mice, to a report and its model."""

import io

import pytest
import shapely
from playwright.sync_api import expect

from svgpcr.trained.model import model_from_bytes
from tests.dsa.helpers import document_of, last_job, layers_on

pytestmark = pytest.mark.dsa


def square_inside(shape):
    """Left, top, right and bottom."""
    radius = shapely.maximum_inscribed_circle(shape)
    return shapely.Point(radius.coords[0]).buffer(min(radius.length * 0.7, 60)).bounds


def test_every_class_that_is_drawn_with_the_mouse_reaches_the_report(
    dsa, installation, svgpcr_as, small_study, visit, screenshot
):
    lead, *people = map(dsa.server.add_user, ("study-lead", "resident", "student", "fellow"))
    folder, truth = dsa.server.add_folder("Blinded", {lead.id: 2}), small_study.truth["unseen"]
    original = lead.client.uploadFileToFolder(folder["_id"], str(small_study.held_out))["itemId"]
    flags = [flag for one in people for flag in ("--annotator", one.login)]
    flags += [flag for name in truth for flag in ("--class", name)]
    design = "--shared", 1, "--regions", 1, "--region-um", 96
    lines = svgpcr_as(lead, "dsa", "assign", folder["_id"], *flags, *design).stdout.splitlines()

    for person, line in zip(people, lines, strict=True):
        [copy] = person.client.listItem(line.rpartition("/")[2], name="unseen.tiff")
        [regions] = layers_on(copy["_id"], person)
        with visit(person, copy["_id"]) as viewer:
            assert viewer.wait_for_new_layer({}) == regions
            drawing = viewer.new_annotation("My outlines")
            assert viewer.classes_on_offer() == sorted([*truth, "default"])
            for name, shape in truth.items():
                viewer.draw_rectangle(name, square_inside(shape))
            screenshot(viewer, "annotating")
        assert [one.get("group") for one in document_of(drawing, person)["elements"]] == [*truth]

    with visit(lead, original) as viewer:
        viewer.open_dialog()
        expect(viewer.dialog).to_contain_text(f"“{folder['name']}” (1 slide)")
        viewer.run()
        assert {*truth} <= {name for name, *_ in viewer.legend()}
        report = viewer.text_behind("Latest report")
    for name in (*truth, *(one.login for one in people), folder["name"]):
        assert name in report

    [private] = lead.client.listFolder(lead.id, "user", name="SVGPCR (private)")
    marks = [item["meta"]["svgpcr"] for item in lead.client.listItem(private["_id"])]
    [trained] = (mark for mark in marks if mark["kind"] == "model")
    content = lead.client.get(f"file/{trained['model']}/download", jsonResp=False).content
    [settings] = lead.client.listItem(folder["_id"], name="svgpcr.yaml")
    lead.client.delete(f"item/{settings['_id']}")
    files = {"v1.safetensors": model_from_bytes(content, "").anonymous().to_bytes()}
    for name, content in (files | {"svgpcr.yaml": b"model: v1.safetensors"}).items():
        lead.client.uploadFile(folder["_id"], io.BytesIO(content), name, len(content), "folder")

    with visit(person, copy["_id"]) as viewer:
        viewer.open_dialog()
        expect(viewer.dialog).to_contain_text("published model, “v1.safetensors”")
        layer = document_of(viewer.run(), person)

        viewer.page.route("**/live", lambda _: None)  # No map comes, and so no classes.
        viewer.press("Refine")
        viewer.dialog.get_by_label("New class").fill("scar")
        expect(brush := viewer.page.locator(".h-draw.active")).to_have_count(0)
        viewer.press("Add")
        expect(brush).to_have_count(1)

        viewer.page.locator(".h-user-dropdown-link").click()
        viewer.page.locator(".g-logout").click()
        expect(viewer.dialog).to_be_hidden()
    assert layer["attributes"]["svgpcr"]["model"] == trained["hash"]
    assert "nothing is trained" in "".join(last_job(person)["log"])
