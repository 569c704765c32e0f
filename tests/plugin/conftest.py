"""A folder with slides, and people with different rights to it."""

import io
import uuid
from dataclasses import dataclass

import pytest
from PIL import Image

from stack.girder import Account, Server


@dataclass(frozen=True)
class Scene:
    server: Server
    folder: dict
    anna: Account
    boris: Account
    outsider: Account

    def slide(self, folder=None):
        content = io.BytesIO()
        Image.new("RGB", (64, 64), "pink").save(content, "PNG")
        client, size = self.server.admin.client, content.tell()
        content.seek(0)
        file = client.uploadFile((folder or self.folder)["_id"], content, "s.png", size, "folder")
        if "largeImage" not in client.getItem(file["itemId"]):
            client.post(f"item/{file['itemId']}/tiles", {"fileId": file["_id"]})
        return client.getItem(file["itemId"])

    def add_file(self, name, content):
        stream = io.BytesIO(content)
        self.server.admin.client.uploadFile(
            self.folder["_id"], stream, name, len(content), "folder"
        )

    def own_item(self, person, mark):
        [folder] = person.client.listFolder(person.id, "user", name="Public")
        return person.client.createItem(folder["_id"], "Thing", metadata={"svgpcr": mark})

    def draw(self, person, slide, *groups, **attributes):
        square = {"type": "rectangle", "center": [9, 9, 0], "width": 8, "height": 8}
        elements = [square | ({"group": group} if group else {}) for group in groups]
        document = {"name": "Drawing", "elements": elements, "attributes": attributes}
        return person.client.post("annotation", {"itemId": slide["_id"]}, json=document)


@pytest.fixture(scope="module")
def people(girder_server):
    suffix = uuid.uuid4().hex[:6]
    return [girder_server.add_user(f"{name}-{suffix}") for name in ("anna", "boris", "outsider")]


@pytest.fixture
def scene(girder_server, people):
    """Anna and Boris may read and annotate the folder, but not write to it."""
    folder = girder_server.add_folder(uuid.uuid4().hex, {one.id: 0 for one in people[:2]})
    return Scene(girder_server, folder, *people)
