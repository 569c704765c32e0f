"""Loads a local study into Girder, with an account for each annotator."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from stack.girder import Account, Server


@dataclass(frozen=True)
class LoadedStudy:
    folder_id: str
    slide_ids: Mapping[str, str]
    """Items by the slide's name."""
    annotators: Mapping[str, Account]
    """They may read the folder and annotate its slides, but not write to it."""


def load_study(server: Server, name: str, study: Path, *more_slides: Path) -> LoadedStudy:
    """Each person posts their own drawings, as they would have drawn them in HistomicsUI."""
    people = sorted((study / "annotations").iterdir())
    annotators = {person.name: server.add_user(person.name) for person in people}
    folder_id = server.add_folder(name, {one.id: 0 for one in annotators.values()})["_id"]
    slide_ids = {
        path.stem: server.admin.client.uploadFileToFolder(folder_id, str(path))["itemId"]
        for path in (*sorted(study.glob("*.tiff")), *more_slides)
    }
    for person in people:
        for drawing in sorted(person.iterdir()):
            slide, document = {"itemId": slide_ids[drawing.stem]}, json.loads(drawing.read_text())
            annotators[person.name].client.post("annotation", slide, json=document)
    return LoadedStudy(folder_id, slide_ids, annotators)
