"""What the dialog is told about a slide's folder, and what the plugin serves."""

import json

import pytest
import requests
from girder_client import HttpError


def described(person, slide):
    return person.client.get(f"svgpcr/item/{slide['_id']}")


def own_item(person, mark):
    [folder] = person.client.listFolder(person.id, "user", name="Public")
    return person.client.createItem(folder["_id"], "Thing", metadata={"svgpcr": mark})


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

    own_item(scene.anna, {"kind": "model", "study": study, "report": "older"})
    own_item(scene.anna, {"kind": "model", "study": study, "report": "newest"})
    own_item(scene.anna, {"kind": "model", "study": "another", "report": "elsewhere"})
    own_item(scene.anna, {"kind": "draft", "study": study, "report": "unfinished"})
    borises = own_item(scene.boris, {"kind": "model", "study": study, "report": "his"})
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
    gone, kept = (own_item(scene.anna, {"kind": "pixelmap", "layer": one}) for one in layers)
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
        [script] = [path.lstrip("/") for path in scripts if "svgpcr" in path]
    assert "Run SVGPCR" in requests.get(f"{girder_server.url}/{script}").text
