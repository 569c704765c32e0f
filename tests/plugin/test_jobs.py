"""How a run stands, whatever the server and the worker make of its status."""

import pytest
import requests

from stack.tasks import register_tasks
from svgpcr_client import jobs
from svgpcr_client.conventions.jobs import FINISHED, LOST_S, STARTED
from svgpcr_client.rest.server import Server


@pytest.fixture(scope="module", autouse=True)
def tasks(girder_server):
    register_tasks(girder_server)


class Run:
    """A job of Anna's, for which the test plays the worker."""

    def __init__(self, scene):
        self.scene, self.slide, self.client = scene, scene.slide(), scene.anna.client
        self.id = self.client.post(f"svgpcr/item/{self.slide['_id']}/run")["_id"]

    def report(self, *lines, **fields):
        log = {"log": "".join(f"{line}\n" for line in lines)} if lines else {}
        return self.client.put(f"job/{self.id}", data=log | fields)

    def store_map(self):
        self.scene.draw(self.scene.anna, self.slide, "tumor", svgpcr={"kind": "tissue"})

    def force(self, status=None, silent_s=0):
        self.scene.server.force_job(self.id, status, silent_s)

    def shown(self, *keys):
        job = self.client.get(f"svgpcr/item/{self.slide['_id']}/job")
        return job[keys[0]] if len(keys) == 1 else [job[key] for key in keys]


@pytest.fixture
def run(scene):
    return Run(scene)


def test_a_job_that_works_and_ends_at_status_0_is_seen_to(run, scene):
    run.force(0)
    assert run.shown("state") == "waiting"
    run.report(STARTED)
    assert run.shown("state") == "running"
    run.store_map()
    run.report(FINISHED)
    assert run.shown("state") == "done"
    assert jobs.follow(Server(scene.server.api_url, scene.anna.token), [run.id])[0].succeeded
    assert run.report(status=3)["status"] == 3


def test_the_workers_own_statuses_mean_running(run):
    for status in (820, 821, 822, 823, 824):
        run.force(status)
        assert run.shown("state", "isCancelling") == ["running", status == 824]
    assert run.client.get(f"svgpcr/item/{run.slide['_id']}")["job"]["id"] == run.id


def test_a_cancel_says_whether_the_map_was_stored_first(run, scene):
    run.force(5)
    assert run.shown("state", "hasResult") == ["cancelled", False]
    run.store_map()
    assert run.shown("state", "hasResult") == ["cancelled", True]
    run.client.post(f"svgpcr/item/{run.slide['_id']}/run")
    assert run.shown("state", "hasResult") == ["waiting", False]


def test_a_silent_worker_has_failed_unless_its_map_is_there(run):
    run.force(2, 2 * LOST_S)
    assert run.shown("state") == "running"  # It may be pulling the image.
    run.report(STARTED)
    run.force(2, LOST_S - 20)
    assert run.shown("state") == "running"
    run.force(2, 30)
    assert run.shown("state") == "failed"
    assert "worker stopped answering" in run.shown("reason")
    run.store_map()
    assert run.shown("state") == "done"


def test_a_failure_is_told_in_the_screens_words(run, scene):
    run.report(
        STARTED,
        "Warning: Two drew in one folder. `svgpcr dsa assign` gives each a folder of their own.",
        f"Warning: {scene.server.api_url} is slow. "
        "Set `undrawn`, or run `pip install x`. Set `ignore: [a]`.",
        'Traceback (most recent call last):\n  File "x.py"',
        "Error: s.png has 3 frames. Choose one with --frame, or give --mpp or --expert.",
    )
    run.force(4)
    assert run.shown("reason") == (
        "s.png has 3 frames. Choose one with “Frame” (under Analyses), or give “Pixel size (µm)” "
        "or “Experts” (under Analyses)."
    )
    assert run.shown("warnings") == [
        "Two drew in one folder.",
        "The server is slow. Set “ignore: [a]”.",
    ]


def test_the_token_in_a_killed_jobs_log_is_revoked_and_no_other(run, scene):
    server = scene.server
    own, his = (server.single_use_token(person) for person in (scene.anna, scene.boris))
    tokens = own, his, scene.anna.token, scene.anna.job_token()

    def valid():
        ask = f"{server.api_url}/token/current"
        return [bool(requests.get(ask, headers={"Girder-Token": one}).json()) for one in tokens]

    run.force(2)
    run.report(f"Running container with {tokens}")
    assert valid() == [True] * 4
    run.report(status=4)
    assert valid() == [False, True, True, True]
    assert "without a reason" in run.shown("reason")


def test_the_table_is_a_job_on_the_study_and_an_older_one_is_not_taken_for_it(scene):
    admin, anna = scene.server.admin.client, scene.anna
    scene.add_file("svgpcr.yaml", b"")
    slide = scene.slide(admin.createFolder(scene.folder["_id"], "Below"))
    route, made = (
        f"svgpcr/item/{slide['_id']}/table",
        {"kind": "table", "study": scene.folder["_id"]},
    )
    scene.own_item(anna, made | {"table": "older"})
    assert anna.client.get(route) is None

    job = anna.client.post(route)

    task, *_, study = admin.get(f"job/{job['_id']}")["kwargs"]["container_args"]
    assert (task, study) == ("MeasureSVGPCR", scene.folder["_id"])
    assert (anna.client.get(route)["state"], anna.client.get(route)["tableFileId"]) == (
        "waiting",
        None,
    )
    scene.own_item(anna, made | {"table": "new"})
    assert anna.client.get(route)["tableFileId"] == "new"
