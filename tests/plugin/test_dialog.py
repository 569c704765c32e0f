"""What the dialog is told about a slide's folder, and what the plugin serves."""

import json

import pytest
import requests
from girder_client import HttpError

from svgpcr import __version__
from svgpcr.annotations.layers import MARK
from svgpcr.options import MPP_RANGE
from svgpcr.study.settings import CONFIG_NAMES, parse_config
from svgpcr_client.conventions import marks
from svgpcr_client.conventions import study as conventions
from svgpcr_client.installation import button_state
from svgpcr_client.rest.server import Server


def described(person, slide):
    return person.client.get(f"svgpcr/item/{slide['_id']}")


def test_counts_slides_by_creator_and_group(scene):
    below = scene.server.admin.client.createFolder(scene.folder["_id"], "Batch 2")
    first, second, _ = scene.slide(), scene.slide(below), scene.slide()
    scene.draw(scene.anna, first, "tumor", "tumor", "stroma")
    scene.draw(scene.anna, first, "tumor")
    scene.draw(scene.anna, second, "tumor", None)
    scene.draw(scene.boris, second, "<b>fat</b>", annotator="carla")

    state = described(scene.boris, first)

    assert (state["folder"], state["slides"]) == (scene.folder["name"], 3)
    assert state["people"] == [
        {
            "creator": scene.anna.login,
            "annotator": None,
            "groups": {"": 1, "stroma": 1, "tumor": 2},
        },
        {"creator": scene.boris.login, "annotator": "carla", "groups": {"<b>fat</b>": 1}},
    ]


def test_describes_the_study_that_a_job_would_use_and_counts_copies_once(scene):
    admin = scene.server.admin.client
    originals, copies = [scene.slide() for _ in range(2)], []
    for person in (scene.anna, scene.boris):
        own = admin.createFolder(scene.folder["_id"], person.login)["_id"]
        copies += [admin.post(f"item/{one['_id']}/copy", {"folderId": own}) for one in originals]
    for copy in copies:
        scene.draw(scene.anna, copy, "tumor")
    assert described(scene.anna, copies[0])["folder"] == scene.anna.login

    scene.add_file("SVGPCR.yml", b"classes: {tumor: , necrosis: {color: '#102030'}}")

    state = described(scene.anna, copies[0])
    assert (state["folder"], state["slides"]) == (scene.folder["name"], 2)
    assert state["people"][0]["groups"] == {"tumor": 2}
    assert scene.boris.client.get(f"svgpcr/item/{originals[0]['_id']}/styles") == [
        {"name": "tumor", "color": None},
        {"name": "necrosis", "color": "#102030"},
    ]


def test_names_the_model_that_a_job_would_find_in_settings_as_notepad_saves_them(scene):
    content = "Model:\xa0v1.safetensors\r\nclasses:\r\n\t- tumor\r\n".encode("utf-16")
    scene.add_file("svgpcr.yaml", content)
    assert described(scene.anna, scene.slide())["model"] == parse_config(content, "").model
    assert parse_config(content, "").model == "v1.safetensors"


def test_its_rules_are_the_librarys():
    assert (conventions.CONFIG_NAMES, conventions.MPP_RANGE) == (CONFIG_NAMES, MPP_RANGE)
    assert marks.MARK == MARK


def test_leaves_out_our_layers_and_what_is_deleted_or_private(scene):
    slide, admin = scene.slide(), scene.server.admin
    scene.draw(scene.anna, slide, "tumor", svgpcr={"kind": "tissue"})
    scene.anna.client.delete(f"annotation/{scene.draw(scene.anna, slide, 'tumor')['_id']}")
    private = scene.draw(scene.boris, slide, "secret")
    only_boris = json.dumps({"users": [{"id": scene.boris.id, "level": 2}]})
    admin.client.put(f"annotation/{private['_id']}/access", {"access": only_boris})
    closed = admin.client.createFolder(scene.folder["_id"], "Blinded")
    scene.draw(scene.boris, scene.slide(closed), "stroma")
    admin.client.put(f"folder/{closed['_id']}/access", {"access": only_boris})

    assert described(scene.anna, slide)["people"] == []
    assert described(scene.anna, slide)["slides"] == 1
    assert described(scene.boris, slide)["people"][0]["groups"] == {"secret": 1, "stroma": 1}


def test_a_deleted_account_is_still_listed(scene):
    slide, leaver = scene.slide(), scene.server.add_user(f"leaver-{scene.folder['_id']}")
    flagged = {"id": leaver.id, "level": 1}
    access = json.dumps({"users": [flagged, {"id": scene.anna.id, "level": 0}]})
    scene.server.admin.client.put(f"folder/{scene.folder['_id']}/access", {"access": access})
    scene.draw(leaver, slide, "tumor")
    scene.server.admin.client.delete(f"user/{leaver.id}")

    assert described(scene.anna, slide)["people"][0]["creator"] == "deleted account"


def test_links_the_callers_newest_report_of_a_study_that_holds_the_slide(scene):
    slide = scene.slide(scene.server.admin.client.createFolder(scene.folder["_id"], "Below"))
    study = scene.folder["_id"]
    assert described(scene.anna, slide)["reportFileId"] is None

    scene.own_item(scene.anna, {"kind": "model", "study": study, "report": "older"})
    scene.own_item(scene.anna, {"kind": "model", "study": study, "report": "newest"})
    scene.own_item(scene.anna, {"kind": "model", "study": "another", "report": "elsewhere"})
    scene.own_item(scene.anna, {"kind": "draft", "study": study, "report": "unfinished"})
    borises = scene.own_item(scene.boris, {"kind": "model", "study": study, "report": "his"})
    assert scene.anna.client.getItem(borises["_id"]), "his folder is public"

    assert described(scene.anna, slide)["reportFileId"] == "newest"


def test_takes_a_login_and_access_to_the_slide(scene):
    slide = scene.slide()
    assert requests.get(f"{scene.server.api_url}/svgpcr/item/{slide['_id']}").status_code == 401
    with pytest.raises(HttpError, match="error 403"):
        described(scene.outsider, slide)


def test_a_pixelmaps_item_goes_with_its_layer(scene):
    slide = scene.slide()
    layers = [scene.draw(scene.anna, slide, "tumor")["_id"] for _ in range(2)]
    gone, kept = (scene.own_item(scene.anna, {"kind": "pixelmap", "layer": one}) for one in layers)
    with pytest.raises(HttpError, match="error 403"):
        scene.outsider.client.delete(f"annotation/{layers[1]}")

    scene.anna.client.delete(f"annotation/{layers[0]}")

    left = [item["_id"] for item in scene.anna.client.listItem(kept["folderId"])]
    assert kept["_id"] in left
    assert gone["_id"] not in left


def test_the_routes_are_on_the_api_page(girder_server):
    paths = girder_server.admin.client.get("describe")["paths"]
    assert "folder" in paths["/svgpcr/item/{id}"]["get"]["summary"]
    parameters = paths["/svgpcr/item/{id}/run"]["post"]["parameters"]
    assert [parameter["name"] for parameter in parameters] == [
        "id",
        "region",
        "share",
        "mpp",
        "offset",
    ]


def test_the_pages_load_the_buttons_script(girder_server):
    if girder_server.version == 3:
        script = "static/built/plugins/svgpcr/plugin.min.js"
        assert script in requests.get(f"{girder_server.url}/histomics").text
    else:
        scripts = girder_server.admin.client.get("system/plugin_static_files")["js"]
        [script] = [path.lstrip("/") for path in scripts if "svgpcr/button.js" in path]
    assert "Run SVGPCR" in requests.get(f"{girder_server.url}/{script}").text


def test_install_says_whether_there_is_a_button(girder_server):
    said = button_state(Server(girder_server.api_url, girder_server.admin.token))
    assert girder_server.admin.client.get("svgpcr")["version"] == __version__
    expected = {3: "installed", 5: "none. The server has no HistomicsUI."}
    assert said == expected[girder_server.version]
