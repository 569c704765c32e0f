"""Live sessions, with the test in the place of the job, which no worker takes."""

import pytest
from girder_client import HttpError

from stack.tasks import register_tasks

IDLE = "svgpcr.live_idle_seconds"


@pytest.fixture(scope="module", autouse=True)
def tasks(girder_server):
    register_tasks(girder_server)


@pytest.fixture
def set_idle(girder_server):
    admin = girder_server.admin.client
    yield lambda value: admin.put("system/setting", {"key": IDLE, "value": value})
    admin.delete("system/setting", {"key": IDLE})


def ask(person, slide, view="[0, 0, 9, 9]"):
    asked = person.client.post(f"svgpcr/item/{slide['_id']}/live", {"view": view, "wish": "map"})
    return f"svgpcr/live/{asked['session']}"


def request(person, session, after):
    return person.client.get(f"{session}/request", {"after": after})


def test_one_job_gets_her_latest_request_and_nobody_else_does(scene):
    anna, boris, slide = scene.anna, scene.boris, scene.slide()
    session = ask(anna, slide)
    assert ask(anna, slide, "[1, 2, 3, 4]") == session
    assert request(anna, session, 0) == {"number": 2, "view": [1, 2, 3, 4], "wish": "map"}

    assert "end" in request(boris, session, 0)
    boris.client.put(f"{session}/answer", {"number": 2}, json={"picture": "his"})
    boris.client.delete(session)
    assert anna.client.get(session, {"after": 1})["job"]["state"] == "waiting"

    anna.client.put(f"{session}/answer", {"number": 2}, json={"picture": "hers"})
    assert anna.client.get(session, {"after": 1})["answer"] == {"picture": "hers"}
    assert ask(anna, scene.slide()) != session
    assert "end" in request(anna, session, 2)
    with pytest.raises(HttpError, match="error 403"):
        ask(scene.outsider, slide)


def test_an_idle_job_ends_sooner_while_others_wait(scene, set_idle):
    slide = scene.slide()
    scene.boris.client.post(f"svgpcr/item/{slide['_id']}/run")
    session = ask(scene.anna, slide)
    assert "end" not in request(scene.anna, session, 1)
    set_idle(10)
    assert "the worker is given back" in request(scene.anna, session, 1)["end"]
    assert ask(scene.anna, slide) != session


def test_an_admin_turns_it_off(scene, set_idle):
    slide = scene.slide()
    assert scene.anna.client.get(f"svgpcr/item/{slide['_id']}")["canRefine"]
    with pytest.raises(HttpError, match="whole seconds"):
        set_idle("-1")
    set_idle(0)
    assert not scene.anna.client.get(f"svgpcr/item/{slide['_id']}")["canRefine"]
    with pytest.raises(HttpError, match="turned live refinement off"):
        ask(scene.anna, slide)


def test_leaving_deletes_only_corrections_that_are_empty(scene):
    slide, client = scene.slide(), scene.anna.client
    point = {"type": "point", "center": [1, 1, 0]}
    for name, elements in ("Corrections", []), ("Corrections", [point]), ("Mine", []):
        document = {"name": name, "elements": elements}
        made = client.post("annotation", {"itemId": slide["_id"]}, json=document)
        client.delete(ask(scene.anna, slide), {"unused": made["_id"]})
    left = client.get("annotation", {"itemId": slide["_id"]})
    assert [one["annotation"]["name"] for one in left] == ["Corrections", "Mine"]
