"""Annotators' accounts and folders, and the regions that earlier rounds gave them."""

from dataclasses import dataclass

from svgpcr.errors import StudyError
from svgpcr.grid import Box
from svgpcr_client.conventions.marks import layer_mark
from svgpcr_client.conventions.study import annotator_folder_name
from svgpcr_client.rest.documents import whole_document
from svgpcr_client.rest.server import Record
from svgpcr_client.study.folder import GirderStudy


@dataclass(frozen=True)
class Region:
    slide: str
    annotator: str
    box: Box
    """In base pixels."""


def account_of(study: GirderStudy, name: str) -> Record:
    """By login or id, or by one that svgpcr.yaml gives as an alias of `name`."""
    server, name = study.server, study.config.person(name)
    for candidate in (name, *study.config.aliases.get(name, ())):
        user = server.find("resource/lookup", path=f"/user/{candidate.lower()}")
        user = user or (candidate.isalnum() and server.find(f"user/{candidate}"))
        if user and user["_modelType"] == "user":
            return dict(user)
    raise StudyError(
        f"{server.api_url} shows no account called {name}. Use their login, or give it under "
        "aliases in svgpcr.yaml."
    )


def annotator_folders(study: GirderStudy) -> dict[str, Record]:
    """By login."""
    start = annotator_folder_name("")
    return {
        folder["name"].removeprefix(start): folder
        for folder in study.folders.values()
        if folder["parentId"] == study.folder["_id"] and folder["name"].startswith(start)
    }


def assigned_regions(study: GirderStudy) -> list[Region]:
    """What is marked in the annotators' folders now, under their logins."""
    login_in = {folder["_id"]: login for login, folder in annotator_folders(study).items()}
    return [
        Region(name, login_in[item["folderId"]], box)
        for name, copies in study.copies.items()
        for item in copies
        for listed in (study.documents[item["_id"]] if item["folderId"] in login_in else ())
        if layer_mark(listed).get("kind") == "assignment"
        for box in _boxes(whole_document(study.server, listed["_id"]))
    ]


def _boxes(layer: Record | None) -> list[Box]:
    boxes = []
    for one in layer["annotation"]["elements"] if layer else ():
        if one["type"] == "rectangle":
            (x, y, _), across, down = one["center"], one["width"] / 2, one["height"] / 2
            boxes.append(Box(*map(round, (x - across, y - down, x + across, y + down))))
    return boxes
