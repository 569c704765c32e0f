"""Jobs through a proxy that fails requests: the right layers, or a failure that changed nothing."""

import math
import signal
import subprocess
import sys

import pytest

from svgpcr.simulate.slide import generate_slide, write_slide
from svgpcr_client.rest import server as connection
from tests.client import proxy as faulty
from tests.client.archive import file_id, mark, square
from tests.client.proxy import Fault

ID = "[0-9a-f]{24}"
STAGES = {
    "logging in": "^GET token/current",
    "finding the slide": f"^GET item/{ID}$",
    "its header": f"^GET item/{ID}/tiles$",
    "the private folder": "^POST folder",
    "listing folders": r"^GET folder\?.*parentType=folder",
    "listing items": r"^GET item\?",
    "listing documents": r"^GET annotation\?",
    "reading a layer back": f"^GET annotation/{ID}$",
    "listing the cache": f"^GET item/{ID}/files",
    "downloading": f"^GET file/{ID}/download",
    "making items": "^POST item",
    "adding a layer": r"^POST annotation\?",
    "filling a layer": "^PUT annotation/",
    "tidying": "^DELETE item/",
    "removing the earlier layer": "^DELETE annotation/",
}
TRAINING_STAGES = {
    "naming people": "^GET user/",
    "reading outlines": f"^GET annotation/{ID}$",
    "reading pixels": "/tiles/region",
    "starting an upload": r"^POST file\?",
    "sending a file": "^POST file/chunk",
    "marking a model": "^PUT item/",
}
VIEW = "400, 400, 150, 150"


@pytest.fixture
def earlier(clicked, careful):
    """The layer that the job under test is to replace. It goes afterwards, as its successors do."""
    before = careful.layers(clicked.unseen)
    careful.run("RunSVGPCR", file_id(clicked.unseen), region=VIEW)
    yield careful.layers(clicked.unseen)[-1]
    for layer in careful.layers(clicked.unseen)[len(before) :]:
        careful.client.delete(f"annotation/{layer['_id']}")


def views(person, slide):
    return [layer for layer in person.layers(slide) if mark(layer)["region"]]


def assert_replaced(person, slide, earlier):
    [layer] = views(person, slide)
    assert layer["_id"] != earlier["_id"]
    assert mark(layer)["elements_hash"] == mark(earlier)["elements_hash"]
    assert len(layer["annotation"]["elements"]) == len(earlier["annotation"]["elements"])


@pytest.mark.parametrize("effect", ["drop", "lose", "cut", 401, 500, 503])
def test_a_passing_fault_at_every_stage_changes_nothing(clicked, careful, earlier, proxy, effect):
    proxy.faults = [Fault(pattern, effect) for pattern in STAGES.values()]
    log, _ = careful.run("RunSVGPCR", file_id(clicked.unseen), region=VIEW, api_url=proxy.api_url)
    assert all(fault.hits for fault in proxy.faults)
    assert "the earlier model is used" in log
    assert_replaced(careful, clicked.unseen, earlier)


@pytest.mark.parametrize("share", ["true", "false"])
def test_a_reply_that_comes_too_late_leaves_one_layer(
    clicked, careful, earlier, proxy, monkeypatch, share
):
    monkeypatch.setattr(connection, "TIMEOUT_S", (5, faulty.DELAY_S - 0.5))
    proxy.faults = [
        Fault(STAGES["adding a layer" if share == "true" else "filling a layer"], "delay")
    ]
    slide = file_id(clicked.unseen)
    careful.run("RunSVGPCR", slide, region=VIEW, share=share, api_url=proxy.api_url)
    assert proxy.faults[0].hits
    assert_replaced(careful, clicked.unseen, earlier)


def test_a_lasting_fault_at_any_stage_fails_the_job_and_changes_nothing(
    clicked, careful, earlier, proxy
):
    models = [item["_id"] for item in careful.stored("model")]
    for stage, pattern in STAGES.items():
        if stage in ("tidying", "removing the earlier layer"):
            continue
        proxy.faults = [Fault(pattern, 502, times=math.inf)]
        _, job = careful.run(
            "RunSVGPCR", file_id(clicked.unseen), region=VIEW, api_url=proxy.api_url, status=1
        )
        assert "failed to answer" in job.reason, stage
        assert careful.job_token not in job.reason
        assert views(careful, clicked.unseen) == [earlier], stage
    assert [item["_id"] for item in careful.stored("model")] == models


def test_an_earlier_layer_that_cannot_be_removed_is_reported(clicked, careful, earlier, proxy):
    proxy.faults = [Fault("^DELETE", "drop", times=math.inf)]
    _, job = careful.run(
        "RunSVGPCR", file_id(clicked.unseen), region=VIEW, api_url=proxy.api_url, status=1
    )
    assert "earlier ones remain" in job.reason
    assert earlier in views(careful, clicked.unseen)
    for draft in careful.stored("draft"):
        careful.client.delete(f"item/{draft['_id']}")


@pytest.mark.parametrize(("share", "request_"), [("false", "^PUT"), ("true", "^POST")])
def test_a_rejected_layer_fails_the_job_with_the_reason_and_takes_the_rest_back(
    clicked, careful, earlier, proxy, share, request_
):
    proxy.faults = [Fault(f"{request_} annotation", 413, after=1)]
    options = {"region": VIEW, "uncertainty": "true", "share": share, "api_url": proxy.api_url}
    _, job = careful.run("RunSVGPCR", file_id(clicked.unseen), status=1, **options)
    assert "Planted fault" in job.reason
    assert views(careful, clicked.unseen) == [earlier]


@pytest.fixture
def small_slide(lead, folder, tmp_path):
    write_slide(tmp_path / "small.tiff", generate_slide(320, 320, 0.5, 0).pixels, 0.5)
    return lead.add_slide(folder, tmp_path / "small.tiff")


def test_pixels_that_cannot_be_had_fail_the_job_but_a_full_disk_under_the_cache_does_not(
    clicked, careful, small_slide, proxy
):
    ids = file_id(small_slide), clicked.model_id
    proxy.faults = [Fault("/tiles/region", "cut", times=math.inf, after=2)]
    careful.run("PredictSVGPCR", *ids, api_url=proxy.api_url, status=1)
    assert careful.layers(small_slide) == []

    proxy.faults = [Fault("^POST file", 500, times=math.inf)]
    _, job = careful.run("PredictSVGPCR", *ids, api_url=proxy.api_url)
    assert sum("cannot be kept" in warning for warning in job.warnings) == 1
    assert len(careful.layers(small_slide)) == 1


def test_training_survives_lost_replies_a_cancel_and_a_full_disk(
    clicked, new_study, lead, careless, proxy
):
    study = new_study()
    slide = study.items["slide-1"]
    job = ("RunSVGPCR", file_id(slide))
    options = {"region": VIEW, "api_url": proxy.api_url}

    def state():
        return lead.stored("model", study.folder), lead.layers(slide)

    proxy.faults = [Fault(pattern, "lose", 2) for pattern in TRAINING_STAGES.values()]
    lead.run(*job, **options)
    assert all(fault.hits for fault in proxy.faults)
    [model], [_] = before = state()
    for item in (model, *lead.stored("cache", study.folder)):
        names = [file["name"] for file in lead.client.listFile(item["_id"])]
        assert len(names) == len(set(names)) > 1
    cold_reads = proxy.count("/tiles/region")

    careless.draw(slide, square("tumor", 200, 200, 150))
    proxy.faults = [Fault(r"^POST file\?.*report", lambda: (process.terminate(), process.wait()))]
    command = [sys.executable, "-m", "svgpcr_cli.tasks", *lead.arguments(*job, **options)]
    with subprocess.Popen(command) as process:
        assert process.wait() == 128 + signal.SIGTERM
    assert state() == before

    proxy.faults, proxy.requests = [Fault("^POST file/chunk", 500, math.inf, after=1)], []
    log, _ = lead.run(*job, status=1, **options)
    assert "the earlier model" not in log
    assert proxy.count("/tiles/region") < cold_reads / 10
    assert state() == before
