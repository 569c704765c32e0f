"""What the dialog says when the server, a worker or the login fails under it.

A job's container is paused for as long as a test needs it to be under way.
"""

import pytest
from playwright.sync_api import expect

from svgpcr_client.conventions.jobs import LOST_S, STARTED, TOKEN
from tests.dsa.helpers import MAPPED, last_job, layers_on

pytestmark = pytest.mark.dsa

RUNNING = 2


@pytest.fixture
def slide_id(study):
    return study.slide_ids["slide-3"]


@pytest.fixture
def viewer(click, anna, slide_id, visit):
    with visit(anna, slide_id) as viewer:
        viewer.zoom_in(shift_px=0)
        viewer.open_dialog()
        yield viewer
    for layer_id in layers_on(slide_id, anna):
        anna.client.delete(f"annotation/{layer_id}")


def start(dsa, viewer):
    viewer.press("Run")
    container = dsa.hold_job()
    expect(viewer.status).to_be_visible()
    return container


def button(viewer):
    return viewer.dialog.get_by_role("button", name="Run", exact=True)


def test_one_job_serves_two_tabs_and_ends_whatever_its_status(dsa, viewer, anna, slide_id):
    second = viewer.second_tab()
    second.open_dialog()
    jobs_before = len(anna.client.get("job", {"limit": 0}))
    container = start(dsa, viewer)
    second.press("Run")
    assert "You had started this already" in second.outcome()
    dsa.server.force_job(last_job(anna)["_id"], 820)
    viewer.reload()
    viewer.open_dialog()
    expect(viewer.dialog.get_by_text("Cancel job")).to_be_visible()
    expect(button(viewer)).to_be_disabled()
    dsa.server.force_job(last_job(anna)["_id"], 0)
    dsa.release(container)

    for tab in (viewer, second):
        expect(tab.dialog.get_by_role("alert")).to_contain_text(MAPPED)
        assert [tab.wait_for_new_layer({})] == layers_on(slide_id, anna)
        expect(button(tab)).to_be_enabled()
    assert len(anna.client.get("job", {"limit": 0})) == jobs_before + 1


def test_a_cancel_that_comes_too_late_says_so(dsa, viewer, anna, slide_id):
    container, job_id = start(dsa, viewer), last_job(anna)["_id"]
    with dsa.worker_of(job_id).frozen():
        dsa.server.force_job(job_id, RUNNING)  # The server may have lost the worker's first status.
        dsa.release(container)
        dsa.engine.docker("wait", container)
        viewer.press("Cancel job")
        expect(viewer.status).to_have_text("Cancelling…")
    assert MAPPED in viewer.outcome()
    assert len(layers_on(slide_id, anna)) == 1


def test_a_job_outlasts_a_restart_of_girder_and_the_next_one_runs(dsa, viewer, anna, slide_id):
    container = start(dsa, viewer)
    with dsa.server.service.down():
        dsa.release(container)
        expect(viewer.status).to_contain_text("The connection to the server is lost")
    assert MAPPED in viewer.outcome()
    viewer.wait_for_new_layer({})

    assert [viewer.run()] == layers_on(slide_id, anna)


def test_a_login_that_ends_is_shown_and_the_job_goes_on(dsa, viewer, anna, slide_id):
    container = start(dsa, viewer)
    viewer.page.evaluate(
        "() => { girder.rest.restRequest({method: 'DELETE', url: 'token/session'}); }"
    )
    assert "Your login has ended" in viewer.outcome()
    dsa.release(container)
    viewer.page.goto(dsa.server.viewer_url)
    viewer.log_in(anna.login)
    viewer.go_to(f"{dsa.server.viewer_url}#?image={slide_id}")
    assert [viewer.wait_for_new_layer({})] == layers_on(slide_id, anna)


def test_a_killed_job_loses_its_token_and_a_dead_worker_is_named(dsa, viewer, anna, slide_id):
    dsa.engine.docker("kill", start(dsa, viewer))
    assert "stopped without a reason" in viewer.outcome()
    [token] = set(TOKEN.findall("".join(last_job(anna)["log"])))
    assert (
        anna.client.sendRestRequest("GET", "token/current", headers={"Girder-Token": token}) is None
    )

    container, job_id = start(dsa, viewer), last_job(anna)["_id"]
    with dsa.worker_of(job_id).down(killed=True):
        dsa.engine.docker("rm", "--force", container)
        # A worker sends its log twice a second, so this line may not have gone out yet.
        dsa.server.admin.client.put(f"job/{job_id}", {"log": f"\n{STARTED}"})
        dsa.server.force_job(job_id, silent_s=LOST_S)
        assert "The worker stopped answering" in viewer.outcome()
        viewer.reload()
        viewer.open_dialog()
        assert "The last run failed. The worker stopped answering" in viewer.outcome()
        expect(button(viewer)).to_be_enabled()
    assert layers_on(slide_id, anna) == []
