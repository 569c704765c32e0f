"""Pressing Run. No worker takes these jobs, so they stay queued."""

import json

import pytest
import requests
from girder_client import HttpError

from stack.tasks import register_tasks
from svgpcr_cli.tasks.panels import TASKS

IMAGE = "svgpcr:described"


@pytest.fixture(scope="module", autouse=True)
def tasks(girder_server):
    register_tasks(girder_server, IMAGE)


def run(person, slide, **choices):
    return person.client.post(f"svgpcr/item/{slide['_id']}/run", choices)


def arguments(scene, job):
    """What the container would be started with. A mounted file or a token shows as an object."""
    return scene.server.admin.client.get(f"job/{job['_id']}")["kwargs"]["container_args"]


def test_starts_a_private_job_as_the_caller(scene):
    slide = scene.slide()

    job = run(scene.anna, slide, region="[1, 2, 30, 40]")

    assert job["_id"] in [own["_id"] for own in scene.anna.client.get("job")]
    assert job["type"] == f"{IMAGE}#RunSVGPCR"
    task, *options, slide_id = arguments(scene, job)
    given = dict(zip(options[::2], options[1::2], strict=True))
    assert (task, slide_id) == ("RunSVGPCR", slide["largeImage"]["fileId"])
    assert (given["--region"].strip("[]"), given["--share"]) == ("1, 2, 30, 40", "false")
    assert set(given) == {"--region", "--share", "--girderApiUrl", "--girderToken"}
    with pytest.raises(HttpError, match="error 403"):
        scene.boris.client.get(f"job/{job['_id']}")


def test_a_whole_slide_is_not_downloaded_and_can_be_shared(scene):
    given = arguments(scene, run(scene.anna, scene.slide(), share="true"))

    assert "--slide_file" not in given
    assert "--region" not in given
    assert given[given.index("--share") + 1] == "true"


def test_an_unfinished_job_is_shown_to_its_owner_until_cancelled(scene):
    slide, other = scene.slide(), scene.slide()
    job = run(scene.anna, slide)

    def shown(person, item):
        last = person.client.get(f"svgpcr/item/{item['_id']}")["job"]
        return last and (last["id"], last["state"])

    assert shown(scene.anna, slide) == (job["_id"], "waiting")
    assert (shown(scene.boris, slide), shown(scene.anna, other)) == (None, None)
    scene.anna.client.put(f"job/{job['_id']}/cancel")
    assert shown(scene.anna, slide) == (job["_id"], "cancelled")


@pytest.mark.parametrize("region", ["[1, 2]", '["a", 1, 2, 3]', '"1,2,3,4"', "left"])
def test_a_region_must_be_numbers(scene, region):
    with pytest.raises(HttpError, match="error 400"):
        run(scene.anna, scene.slide(), region=region)


def test_refuses_those_who_may_not_add_a_layer(scene):
    slide = scene.slide()
    url = f"{scene.server.api_url}/svgpcr/item/{slide['_id']}/run"
    assert requests.post(url).status_code == 401
    assert requests.post(url, cookies={"girderToken": scene.anna.token}).status_code == 401
    assert requests.post(url, headers={"Girder-Token": scene.anna.job_token()}).status_code == 401
    with pytest.raises(HttpError, match="error 403"):
        run(scene.outsider, slide)

    read_only = json.dumps({"users": [{"id": scene.anna.id, "level": 0}]})
    scene.server.admin.client.put(f"folder/{scene.folder['_id']}/access", {"access": read_only})
    with pytest.raises(HttpError, match=r"(?s)error 403.*may not annotate"):
        run(scene.anna, slide)


def test_refuses_an_item_that_is_no_slide(scene):
    notes = scene.server.admin.client.createItem(scene.folder["_id"], "notes.txt")
    with pytest.raises(HttpError, match=r"notes\.txt is not a slide"):
        run(scene.anna, notes)


def test_says_what_to_do_without_the_image_and_takes_no_task_from_elsewhere(scene):
    slide, server, setting = scene.slide(), scene.server, "slicer_cli_web.task_folder"
    [public] = scene.boris.client.listFolder(scene.boris.id, "user", name="Public")
    task = {"slicerCLIType": "task", "type": "python", "xml": TASKS["RunSVGPCR"].xml()}
    own = scene.boris.client.createItem(public["_id"], "RunSVGPCR", metadata=task)
    task_folder = server.admin.client.get("system/setting", {"key": setting})
    server.set({setting: scene.folder["_id"]})
    try:
        state = scene.anna.client.get(f"svgpcr/item/{slide['_id']}")
        assert "is not installed" in state["obstacle"]
        with pytest.raises(HttpError, match="is not installed"):
            run(scene.anna, slide)
    finally:
        server.set({setting: task_folder})
        scene.boris.client.delete(f"item/{own['_id']}")


def test_a_missing_pixel_size_is_asked_for_once_and_kept_for_everyone(scene):
    slide = scene.slide()

    def asked(person):
        return person.client.get(f"svgpcr/item/{slide['_id']}")["pixelSize"]

    assert asked(scene.anna) == {"given": None}
    for wrong in ("40x", "400", "nan"):
        with pytest.raises(HttpError, match="must be a number from"):
            run(scene.anna, slide, mpp=wrong)
    run(scene.anna, slide, mpp="0,25")
    run(scene.anna, slide, mpp="0,5")
    assert asked(scene.boris) == {"given": 0.5}
    run(scene.boris, slide, mpp="0.5")
    with pytest.raises(HttpError, match=r"Someone else gave 0\.5"):
        run(scene.boris, slide, mpp="1")
