"""Posting, replacing and hiding layers."""

import io
import json
from dataclasses import replace

import numpy as np
import pytest
import shapely
from PIL import Image

from svgpcr.annotations.layers import layer_document
from svgpcr.errors import ServerError
from svgpcr.grid import Box, Grid
from svgpcr.maps.tissue_map import TissueMap
from svgpcr.slides.tissue import TissueMask
from svgpcr_client.rest.server import Server
from svgpcr_client.results.layers import Layer, post_layers, require_annotating
from svgpcr_client.results.maps import maps_in
from svgpcr_client.results.storage import private_folder
from svgpcr_client.runner.maps import tissue_layer
from svgpcr_client.study.slide import GirderSlide
from tests.client.archive import OWN, Person, mark, set_access, square
from tests.client.proxy import Fault


def layer(group="tumor", **attributes):
    polygons = {group: [shapely.box(0, 0, 50.25, 50)]}
    noted = {"kind": "tissue", "region": None, "areas_mm2": {group: 1.0}} | attributes
    return Layer(layer_document("SVGPCR tissue map", polygons, {}, noted))


def post(person, slide, *layers, **options):
    return post_layers(private_folder(person.server), slide, layers or [layer()], **options)


def ids(person, slide):
    return [document["_id"] for document in person.documents(slide)]


@pytest.mark.parametrize("share", [False, True])
def test_a_layer_in_a_public_folder_is_seen_only_if_shared(lead, careful, folder, slide, share):
    set_access(lead, folder, [(lead, OWN), (careful, 0)], public=True)
    [posted] = post(careful, slide, share=share)
    assert ids(careful, slide) == [posted]
    assert lead.can_read(f"annotation/{posted}") == share
    assert careful.documents(slide)[0]["public"] == share


def test_a_private_folder_that_was_made_public_is_not_used(girder_server):
    person = Person.new(girder_server, "open")
    set_access(person, private_folder(person.server).folder, [(person, OWN)], public=True)
    with pytest.raises(ServerError, match="made public"):
        private_folder(person.server)


def test_only_the_users_own_untouched_map_is_replaced(lead, careful, slide):
    def changed(change):
        [posted] = post(lead, slide)
        document = lead.client.get(f"annotation/{posted}")["annotation"]
        change(document)
        return lead.client.put(f"annotation/{posted}", json=document)["_id"]

    kept = [
        lead.draw(slide, square("tumor", name="SVGPCR tissue map"))["_id"],
        changed(lambda document: document["elements"][0]["points"][0].__setitem__(0, 1)),
        changed(lambda document: document["elements"][0].update(group="stroma")),
        changed(lambda document: document.update(name="Keep this one")),
        changed(lambda document: document.update(description="For the tumor board")),
        changed(lambda document: document["attributes"].update(grade=2)),
        *post(careful, slide, share=True),
        *post(lead, slide, layer(kind="plan")),
    ]
    changed(lambda document: None)
    new = post(lead, slide)
    assert ids(lead, slide) == kept + new


def test_a_shared_map_gives_way_only_to_a_shared_one(lead, careful, slide):
    [opened_up] = post(careful, slide)
    readers = [{"id": careful.id, "level": OWN}, {"id": lead.id, "level": 0}]
    careful.client.put(f"annotation/{opened_up}/access", {"access": json.dumps({"users": readers})})
    shared, private = post(careful, slide, share=True), post(careful, slide)
    assert ids(careful, slide) == [opened_up, *shared, *private]
    newer = post(careful, slide, share=True)
    assert ids(careful, slide) == [opened_up, *newer]


def test_a_map_replaces_those_that_it_covers_with_their_companions(careful, slide):
    def run(*bounds):
        region = shapely.box(*bounds).wkt if bounds else None
        companions = layer(kind="uncertainty", region=region), layer(region=region, **{"as": "x"})
        return post(careful, slide, *companions, layer(kind="consensus"), layer(region=region))

    def plain(*bounds):
        return post(careful, slide, layer(region=shapely.box(*bounds).wkt))

    run(100, 100, 200, 200)
    across = plain(250, 250, 400, 400)
    covering = plain(101, 0, 300, 300)
    assert ids(careful, slide) == across + covering

    *companions, named = run(500, 500, 600, 600)
    document = careful.client.get(f"annotation/{named}")["annotation"]
    careful.client.put(f"annotation/{named}", json=document | {"name": "Keep this"})
    whole = post(careful, slide)
    assert ids(careful, slide) == [*companions, named, *whole]


def test_layers_of_0_1_are_replaced_by_the_same_rules(careful, slide):
    """They say neither whether they are shared, nor how many elements they had."""
    document = layer().document
    mark({"annotation": document}).update(version="0.1.1", name=document["name"], posting="old")
    shared = careful.draw(slide, document)["_id"]
    scratch = private_folder(careful.server).item("Layers being posted", kind="other")
    private = careful.draw(scratch, document | {"elements": []})["_id"]
    careful.client.put(f"annotation/{private}", {"itemId": slide["_id"]}, json=document)
    assert ids(careful, slide) == [shared, private]
    assert careful.study({"_id": slide["folderId"]}).drawings("unseen") == []

    new = post(careful, slide)
    assert ids(careful, slide) == [shared, *new]


def test_an_edit_made_while_the_job_posts_is_kept(careful, slide, proxy):
    [earlier] = post(careful, slide)
    document = careful.client.get(f"annotation/{earlier}")["annotation"]
    document["elements"] += square("fat")["elements"]

    def edit():
        careful.client.put(f"annotation/{earlier}", json=document)

    proxy.faults = [Fault(f"^GET annotation/{earlier}", edit)]
    new = post_layers(private_folder(Server(proxy.api_url, careful.job_token)), slide, [layer()])
    assert ids(careful, slide) == [earlier, *new]


def test_of_two_jobs_at_once_the_later_layer_survives(careful, slide, proxy):
    later = []
    proxy.faults = [Fault("^PUT annotation", lambda: later.extend(post(careful, slide)))]
    post_layers(private_folder(Server(proxy.api_url, careful.job_token)), slide, [layer()])
    assert later[0] in ids(careful, slide)


@pytest.mark.parametrize("share", [False, True])
def test_the_servers_own_reason_for_a_rejection_is_given(careful, slide, share):
    earlier, bad = post(careful, slide), layer(kind="uncertainty")
    bad.document["elements"][0]["unknown"] = 1
    with pytest.raises(ServerError, match="schema"):
        post(careful, slide, layer(), bad, share=share)
    assert ids(careful, slide) == earlier


@pytest.mark.parametrize("name", ["Gleason 3.5", "$set", "<script>é癌</script>"])
def test_any_class_name_survives(careful, slide, name):
    post(careful, slide, layer(name))
    assert mark(careful.layers(slide)[0])["areas_mm2"] == {name: 1.0}


def test_a_mere_reader_is_told_what_to_ask_for(lead, careful, folder, slide):
    users = [{"id": lead.id, "level": 2}, {"id": careful.id, "level": 0}]
    lead.client.put(f"folder/{folder['_id']}/access", {"access": json.dumps({"users": users})})
    with pytest.raises(ServerError, match="Create annotations"):
        require_annotating(careful.server, slide)


@pytest.fixture
def intricate(careful, slide):
    """A map whose polygons count as coarsened."""
    tumor = np.random.default_rng(0).integers(0, 2, (150, 200), np.uint8) * np.uint8(255)
    tissue_map = TissueMap(
        slide=GirderSlide(careful.server, slide),
        classes=("stroma", "tumor"),
        colors={"stroma": "#0000ff", "tumor": "#ff0000"},
        model_hash="0",
        region=shapely.box(30, 60, 90, 120),
        cell_grid=Grid(3, 30, 60),
        probabilities=np.dstack([255 - tumor, tumor]),
        novel=np.zeros_like(tumor),
        tissue=TissueMask(Grid(16), np.full((48, 48), 255, np.uint8)),
        blocks=(Box(0, 0, 200, 150),),
    )
    vars(tissue_map)["traced"] = replace(tissue_map.traced, coarsened=True)
    return tissue_map


@pytest.fixture(params=[True, False], ids=["history", "no history"])
def either_history(request, girder_server):
    girder_server.set({"large_image.annotation_history": request.param})
    yield
    girder_server.set({"large_image.annotation_history": True})


@pytest.mark.usefixtures("either_history")
def test_an_intricate_private_map_is_a_pixelmap_that_goes_with_its_layer(
    lead, careful, slide, intricate
):
    results = private_folder(careful.server)
    post(careful, slide, tissue_layer(intricate, intricate.document(), results))
    [element] = careful.layers(slide)[0]["annotation"]["elements"]
    assert element["transform"] == {"xoffset": 20, "yoffset": 40, "matrix": [[1.5, 0], [0, 1.5]]}
    assert [one["label"] for one in element["categories"]] == ["default", "stroma", "tumor"]
    assert (element["values"][:3], element["values"][255]) == ([0, 1, 2], 0)
    item = f"item/{element['girderId']}"
    for level, step in ((1, 1), (0, 2)):
        tile = careful.client.get(f"{item}/tiles/zxy/{level}/0/0", {"encoding": "PNG"}, False)
        red = np.array(Image.open(io.BytesIO(tile.content)))[:100, :100, 0]
        assert np.array_equal(red, intricate.labels[::step, ::step][:100, :100])
    assert not lead.can_read(item)
    [stored], part = maps_in(careful.study({"_id": slide["folderId"]})), shapely.box(40, 70, 70, 99)
    assert stored.areas_within(part) == intricate.areas_within(part)
    assert results.orphaned_pixelmaps() == []

    post(careful, slide, tissue_layer(intricate, intricate.document(), results), share=True)
    [shared] = lead.layers(slide)
    assert {element["type"] for element in shared["annotation"]["elements"]} == {"polyline"}
    assert careful.stored("pixelmap") == []
