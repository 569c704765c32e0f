"""Refining a map with the mouse, while a real job stays warm."""

import io
import os
import re
from pathlib import Path

import pytest
import shapely
from girder_client import HttpError
from PIL import Image
from playwright.sync_api import expect

from stack.processes import wait_until
from stack.refining import Refiner
from svgpcr_client.conventions.jobs import ENDED
from tests.dsa.helpers import document_of, last_job, layers_on, shapes_of

pytestmark = pytest.mark.dsa

SLIDE, IDLE = "unseen", "svgpcr.live_idle_seconds"
DONE, FAILED = 3, 4


@pytest.fixture
def slide_id(study):
    return study.slide_ids[SLIDE]


@pytest.fixture(scope="module")
def spot(demo):
    """Deep in stroma, and clear of the dialog and the panels. A stroke runs from it to `end`."""
    stroma = demo.truth[SLIDE]["stroma"] & shapely.box(450, 100, 1000, 1000)
    return shapely.maximum_inscribed_circle(stroma).coords[0]


def beside(point, across=30, down=0):
    return point[0] + across, point[1] + down


def corrections_by(person, slide_id):
    listed = person.client.get("annotation", {"itemId": slide_id, "userId": person.id})
    return [one["_id"] for one in listed if one["annotation"]["name"] == "Corrections"]


def strokes_by(person, slide_id):
    [document_id] = corrections_by(person, slide_id)
    return shapes_of(document_of(document_id, person))


def ended(person, job):
    route = f"job/{job['_id']}"
    wait_until(lambda: person.client.get(route)["status"] in ENDED, "the job to end")
    return person.client.get(route)


@pytest.fixture
def refiner(dsa, click, anna, slide_id, visit):
    before = layers_on(slide_id, anna)
    with visit(anna, slide_id) as viewer:
        refiner = Refiner(viewer)
        refiner.start()
        yield refiner
        viewer.page.goto("about:blank")
    dsa.server.admin.client.delete("system/setting", {"key": IDLE})
    ended(anna, last_job(anna))
    for one in {*corrections_by(anna, slide_id), *layers_on(slide_id, anna)} - set(before):
        anna.client.delete(f"annotation/{one}")


@pytest.fixture
def film(tmp_path):
    """Takes a frame. SVGPCR_SCREENSHOTS=docs/images renews the animation in the docs."""
    frames = []

    def take(viewer):
        frames.append(Image.open(io.BytesIO(viewer.page.screenshot())).crop((0, 50, 980, 760)))

    yield take
    path = Path(os.environ.get("SVGPCR_SCREENSHOTS") or tmp_path, "refine.webp")
    for first in frames[:1]:
        first.save(path, save_all=True, append_images=frames[1:], duration=1300, quality=40)


def test_the_map_follows_the_pen_and_then_run_does(refiner, anna, slide_id, spot, film):
    viewer, keyboard, job = refiner.viewer, refiner.viewer.page.keyboard, last_job(anna)
    nearby = beside(spot, 15, 36)
    assert refiner.class_at(spot) == refiner.class_at(nearby) == "stroma"

    keyboard.press("3")
    expect(refiner.panel.get_by_role("button", pressed=True)).to_contain_text("tumor")
    film(viewer)
    refiner.stroke(spot, beside(spot))
    film(viewer)
    assert refiner.class_at(spot) == refiner.class_at(nearby) == "tumor"
    assert not strokes_by(anna, slide_id)["tumor"].contains(shapely.Point(nearby))

    with refiner.repainting():
        keyboard.press("Control+z")
    assert refiner.class_at(spot) == "stroma"
    assert strokes_by(anna, slide_id) == {}
    film(viewer)

    keyboard.press("h")
    expect(viewer.page.locator(".svgpcr-live")).to_be_hidden()
    keyboard.press("h")
    expect(viewer.page.locator(".svgpcr-live")).to_be_visible()

    refiner.panel.get_by_label("New class").fill("scar & <other>")
    keyboard.press("Enter")
    refiner.stroke(spot, beside(spot))
    assert refiner.class_at(spot) == "scar & <other>"
    film(viewer)

    viewer.zoom_in(shift_px=0)
    viewer.press("Next doubtful spot")
    expect(viewer.page.locator(".svgpcr-spot")).to_be_visible()

    viewer.press("Done")
    assert viewer.outcome() == "Your model is stored. Press Run to map the whole slide."
    assert last_job(anna)["_id"] == job["_id"]
    assert "Stored refinement" in "".join(ended(anna, job)["log"])
    mapped = shapes_of(document_of(viewer.run(), anna))
    assert mapped["scar & <other>"].contains(
        strokes_by(anna, slide_id)["scar & <other>"].buffer(-6)
    )
    assert "the earlier model is used" in "".join(last_job(anna)["log"])


def test_no_stroke_is_lost_to_a_killed_job_a_reload_or_the_idle_end(
    dsa, refiner, anna, slide_id, spot
):
    viewer, before, killed = refiner.viewer, layers_on(slide_id, anna), last_job(anna)
    dsa.engine.docker("kill", *dsa.running_jobs())
    assert ended(anna, killed)["status"] == FAILED
    refiner.choose("tumor")
    refiner.stroke(spot, beside(spot))
    assert refiner.class_at(spot) == "tumor"

    left = last_job(anna)
    viewer.reload()
    assert ended(anna, left)["status"] == DONE
    refiner.start()
    assert refiner.class_at(spot) == "tumor"

    dsa.server.admin.client.put("system/setting", {"key": IDLE, "value": 2})
    assert "the worker is given back" in "".join(ended(anna, last_job(anna))["log"])
    dsa.server.admin.client.delete("system/setting", {"key": IDLE})
    viewer.page.wait_for_timeout(1500)
    assert dsa.running_jobs() == []
    with refiner.repainting():
        viewer.page.locator(".h-delete-element").click()
    assert refiner.class_at(spot) == "stroma"
    assert layers_on(slide_id, anna) == before


def test_no_stroke_is_lost_to_a_failed_save_or_a_second_tab(refiner, anna, slide_id, spot):
    first, job, saving = refiner.viewer, last_job(anna), re.compile(r"/annotation/\w+$")
    first.page.route(saving, lambda route: route.abort())
    refiner.choose("tumor")
    refiner.drag(spot, beside(spot))
    assert "not saved yet" in first.outcome()
    first.page.unroute(saving)
    expect(refiner.panel.get_by_role("status")).to_have_text("The map is up to date.")
    first.settle()
    assert refiner.class_at(spot) == "tumor"

    second = Refiner(first.second_tab())
    second.start()
    assert first.outcome() == "You went on refining in another tab."
    second.choose("stroma")
    second.stroke(beside(spot, 0, 150), beside(spot, 30, 150))
    refiner.start()
    refiner.choose("tumor")
    refiner.stroke(beside(spot, 150), beside(spot, 180))
    assert strokes_by(anna, slide_id).keys() == {"tumor", "stroma"}
    assert last_job(anna)["_id"] == job["_id"]


def test_two_people_refine_at_once_and_each_in_private(refiner, study, anna, slide_id, visit, spot):
    boris = study.annotators["careful-2"]
    with visit(boris, slide_id) as viewer:
        his = Refiner(viewer)
        his.start()
        refiner.choose("tumor")
        with refiner.viewer.page.expect_response("**/live") as asked:
            refiner.stroke(spot, beside(spot))
        with his.repainting():
            viewer.zoom_in(shift_px=spot[0] - 768)
        assert (refiner.class_at(spot), his.class_at(spot)) == ("tumor", "stroma")
        session = f"svgpcr/live/{asked.value.json()['session']}"
        assert "answer" in anna.client.get(session, {"after": 0})
        assert boris.client.get(session, {"after": 0}) == {}
        with pytest.raises(HttpError, match="error 403"):
            boris.client.get(f"job/{last_job(anna)['_id']}")
        viewer.press("Close")
        assert ended(boris, last_job(boris))["status"] == DONE
    wait_until(lambda: not corrections_by(boris, slide_id), "his empty annotation to go")
