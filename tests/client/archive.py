"""Setting the scene on a real Girder, and looking at it afterwards, without the code under test."""

import io
import json
import uuid
from dataclasses import dataclass

import shapely
from click.testing import CliRunner
from girder_client import HttpError

from svgpcr.annotations.formats.dsa import read_documents
from svgpcr_cli.tasks.main import main
from svgpcr_client.jobs import Job
from svgpcr_client.rest.server import Server
from svgpcr_client.study.folder import GirderStudy

READ, WRITE, OWN = 0, 1, 2


def unique(name):
    return f"{name}-{uuid.uuid4().hex[:6]}"


@dataclass
class Person:
    """An account, with a connection that has no more rights than a job's."""

    account: object
    server: Server
    job_token: str

    @classmethod
    def new(cls, girder, name):
        account = girder.add_user(unique(name))
        token = account.job_token()
        return cls(account, Server(girder.api_url, token), token)

    def __getattr__(self, name):
        return getattr(self.account, name)

    def study(self, folder):
        return GirderStudy(self.server, self.server.get(f"folder/{folder['_id']}"))

    def add_file(self, folder, name, content):
        item = self.client.createItem(folder["_id"], name)
        self.client.uploadFile(item["_id"], io.BytesIO(content), name, len(content))
        return self.client.getItem(item["_id"])

    def add_slide(self, folder, path, name=None):
        return self.add_file(folder, name or path.name, path.read_bytes())

    def draw(self, item, document):
        return self.client.post("annotation", {"itemId": item["_id"]}, json=document)

    def documents(self, item):
        return self.client.get("annotation", {"itemId": item["_id"], "limit": 0, "sort": "_id"})

    def layers(self, item):
        """Our layers that this person can see, with their elements."""
        return [
            self.client.get(f"annotation/{listed['_id']}")
            for listed in self.documents(item)
            if "svgpcr" in listed["annotation"].get("attributes", {})
        ]

    def can_read(self, path):
        try:
            return self.client.get(path, jsonResp=False).ok
        except HttpError as error:
            assert error.status in (401, 403), error
            return False

    def stored(self, kind, folder=None):
        """The items of this kind in her private folder."""
        result_folders = self.client.listFolder(self.id, "user", name="SVGPCR (private)")
        return [
            item
            for results in result_folders
            for item in self.client.listItem(results["_id"])
            if item["meta"]["svgpcr"]["kind"] == kind
            and (folder is None or item["meta"]["svgpcr"].get("study") == folder["_id"])
        ]

    def arguments(self, task, *ids, api_url=None, token=None, **options):
        """As slicer_cli_web passes them."""
        options |= {
            "girderApiUrl": api_url or self.server.api_url,
            "girderToken": token or self.job_token,
        }
        flags = [part for name, value in options.items() for part in (f"--{name}", str(value))]
        return [task, *flags, *ids]

    def run(self, task, *ids, status=0, **options):
        """Runs a task in this process, and returns its log and what the log says."""
        arguments = self.arguments(task, *ids, **options)
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert status in (None, result.exit_code), result.output
        record = {"_id": "", "status": 4 if result.exit_code else 3, "log": [result.output]}
        return result.output, Job.from_record(record)


def square(group, left=0, top=0, side=100, name="Outlines", **attributes):
    corners = [(0, 0), (side, 0), (side, side), (0, side)]
    points = [[left + x, top + y, 0] for x, y in corners]
    element = {"type": "polyline", "closed": True, "group": group, "points": points}
    return {"name": name, "attributes": attributes, "elements": [element]}


def mark(layer):
    return layer["annotation"]["attributes"]["svgpcr"]


def file_id(item):
    return item["largeImage"]["fileId"]


def set_access(owner, folder, levels, public=False):
    users = [
        {"id": person.id, "level": level, "flags": ["large_image_create_annotations"]}
        for person, level in levels
    ]
    access = {"access": json.dumps({"users": users}), "public": public}
    owner.client.put(f"folder/{folder['_id']}/access", access)


def shapes_of(document):
    [drawing] = read_documents({"elements": document["elements"]}, "layer")
    names = {shape.label.name for shape in drawing.shapes}
    return {
        name: shapely.union_all([s.geometry for s in drawing.shapes if s.label.name == name])
        for name in names
    }


def download(person, file):
    return person.client.get(f"file/{file}/download", jsonResp=False).content
