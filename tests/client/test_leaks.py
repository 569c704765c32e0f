"""Private maps, as a colleague who reads the slide could get at them: by plots and by copies."""

import io
import json

import pytest
import shapely
from girder_client import HttpError
from PIL import Image

from stack.girder import running_girder
from svgpcr.annotations.layers import layer_document
from svgpcr_client.fetch import fetch
from svgpcr_client.results.layers import Layer, post_layers
from svgpcr_client.results.maps import maps_in
from svgpcr_client.results.storage import private_folder
from tests.client.archive import OWN, Person, mark, square, unique

SECRETS = "carcinoma", "0.4242", "317"
"""A class, its area, and where it ends."""


@pytest.fixture(scope="module")
def plain_server(girder_server):
    with running_girder(girder_server.version, with_plugin=False) as server:
        yield server


class Scene:
    """Anna has a private map on one of two slides. Boris reads both, and has drawn on both."""

    def __init__(self, server, path):
        self.anna, self.boris = (Person.new(server, name) for name in ("anna", "boris"))
        self.folder = server.add_folder(unique("Study"), {self.anna.id: OWN, self.boris.id: 0})
        self.slide, self.other = (self.anna.add_slide(self.folder, path, f"{n}.tiff") for n in "ab")
        self.boris.draw(self.slide, square("fat", name="Seen"))
        self.boris.draw(self.other, square("ink", name="Seen"))
        self.boris.draw(self.other, square("ink", name="SVGPCR tissue map"))
        noted = {"kind": "tissue", "region": None, "areas_mm2": {"carcinoma": 0.4242}}
        noted["unclassified_mm2"] = 0.4242
        polygons, colors = {"carcinoma": [shapely.box(117, 100, 317, 300)]}, {"carcinoma": "red"}
        self.document = layer_document("SVGPCR tissue map", polygons, colors, noted)
        self.layer_id = self.post()

    def post(self):
        [layer_id] = post_layers(
            private_folder(self.anna.server), self.slide, [Layer(self.document)]
        )
        return layer_id

    def hide(self, document):
        access = json.dumps({"users": [{"id": self.anna.id, "level": OWN}]})
        self.anna.client.put(f"annotation/{document['_id']}/access", {"access": access})

    def plotted(self, person):
        """Every value that the plots of both slides give, with and without their neighbours."""
        values = []
        for item, wanted in ((self.slide, "__all__"), (self.other, "__all__"), (self.slide, None)):
            route = f"annotation/item/{item['_id']}/plot"
            form = {"annotations": json.dumps([wanted or self.layer_id])}
            form["adjacentItems"] = "true" if wanted else "false"
            keys = [column["key"] for column in person.client.post(f"{route}/list", data=form)]
            rows = person.client.post(f"{route}/data", data=form | {"keys": ",".join(keys)})["data"]
            values += [value for row in rows for value in row]
        return {f"{value:g}" if isinstance(value, int | float) else value for value in values}

    def copied(self, person):
        """The documents on a copy of the slide in that person's public folder."""
        [public] = person.client.listFolder(person.id, "user", name="Public")
        copy = person.client.post(f"item/{self.slide['_id']}/copy", {"folderId": public["_id"]})
        return [person.client.get(f"annotation/{one['_id']}") for one in person.documents(copy)]


def test_with_the_plugin_plots_and_copies_hold_only_what_one_may_read(girder_server, generated):
    scene = Scene(girder_server, generated.held_out)
    anna, boris = scene.anna, scene.boris
    scene.hide(anna.draw(scene.slide, square("her own guess")))

    assert scene.plotted(anna) >= {*SECRETS, "her own guess", "fat", "ink"}
    assert scene.plotted(boris) & {*SECRETS, "her own guess", "fat", "ink"} == {"fat", "ink"}
    assert [one["annotation"]["name"] for one in scene.copied(boris)] == ["Seen"]
    [her_copy] = [one for one in scene.copied(anna) if "svgpcr" in one["annotation"]["attributes"]]
    assert her_copy["annotation"]["elements"][0]["group"] == "carcinoma"
    assert not boris.can_read(f"annotation/{her_copy['_id']}")


def test_without_the_plugin_a_private_map_is_a_picture_that_only_she_can_see(
    plain_server, generated, tmp_path
):
    scene = Scene(plain_server, generated.held_out)
    anna, boris = scene.anna, scene.boris
    scene.hide(anna.draw(scene.slide, square("her own guess")))
    plotted, copies = scene.plotted(boris), scene.copied(boris)
    assert "her own guess" in plotted, "this server leaks"
    assert len(copies) == 3

    assert not plotted & set(SECRETS)
    assert not any(secret in json.dumps(copies) for secret in SECRETS[:2])
    [layer] = anna.layers(scene.slide)
    [picture] = layer["annotation"]["elements"]
    region = f"item/{picture['girderId']}/tiles/region"
    for path in (region, f"file/{mark(layer)['hidden']}/download"):
        with pytest.raises(HttpError, match="error 403"):
            boris.client.get(path)

    seen = Image.open(io.BytesIO(anna.client.get(region, {"encoding": "PNG"}, False).content))
    assert seen.getchannel("A").getbbox() == pytest.approx((117, 100, 317, 300), abs=1)
    assert seen.getpixel((200, 200))[:3] == (255, 0, 0)
    [path] = fetch(anna.server, scene.slide, tmp_path)
    assert json.loads(path.read_text())["elements"] == scene.document["elements"]
    [measured] = maps_in(anna.study(scene.folder))
    assert measured.areas.classes_mm2 == {"carcinoma": 0.4242}

    again = scene.post()
    assert [one["_id"] for one in anna.layers(scene.slide)] == [again]
    assert len(anna.stored("pixelmap")) == 1
