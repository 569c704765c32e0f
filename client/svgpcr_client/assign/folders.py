"""Setting up a blinded study: a folder for each annotator, which only she and the lead can read."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from svgpcr.annotations.layers import marked_document
from svgpcr.cache import cache_key
from svgpcr.errors import ServerError, StudyError
from svgpcr.grid import Box
from svgpcr.progress import Progress, silent, tracked
from svgpcr.study.colors import distinct_colors
from svgpcr.study.config import StudyConfig
from svgpcr.study.survey import survey
from svgpcr.study.warnings import listed
from svgpcr.workflows.suggest.results import rectangle
from svgpcr_client.assign.blinding import OWN, exposures, restrict
from svgpcr_client.assign.plans import Region
from svgpcr_client.places import AREAS_KEY, items_in
from svgpcr_client.rest.server import Record, Server
from svgpcr_client.results.layers import Layer, post_layers
from svgpcr_client.results.storage import ensure_folder, private_shelf
from svgpcr_client.study.catalogue import has_config, study_folder
from svgpcr_client.study.folder import GirderStudy
from svgpcr_client.study.settings import offer_classes, upload_settings


@dataclass(frozen=True)
class Assigned:
    login: str
    folder: Record
    regions: int


def assign(
    study: GirderStudy,
    regions: Sequence[Region],
    classes: Sequence[str] = (),
    allow_seen: bool = False,
    progress: Progress = silent,
) -> list[Assigned]:
    """Checks everything before it makes anything. A later round adds to the same folders."""
    server = study.server
    if study.folder["_accessLevel"] < OWN:
        raise ServerError(f"Only an owner of {study.name} can assign it. Ask for that access.")
    boxes = _by_person_and_slide(study, regions)
    users = {name: _account(server, name, study.config) for name in boxes}
    folder_names = {name: f"Annotator {user['login']}" for name, user in users.items()}
    colors = _colors(study, classes)
    if not allow_seen and (seen := list(exposures(study, users, folder_names))):
        raise StudyError(
            f"The study would not be blind: {listed(seen, 3)}. Take that access away, or assign "
            "anyway with --allow-seen."
        )
    if not has_config(items_in(server, study_folder(server, study.folder["_id"]))):
        upload_settings(server, study.folder, StudyConfig())  # Makes a copy's study this folder.
    private, assigned = private_shelf(server), []
    for name in tracked(boxes, "Making folders", progress):
        folder = ensure_folder(server, study.folder["_id"], folder_names[name], kind="")
        if not items_in(server, folder):
            restrict(server, folder, users[name]["_id"])
        offer_classes(server, folder, colors)
        for slide, own in boxes[name].items():
            copy = _copy_in(folder, study, slide)
            post_layers(private, copy, [_marks(own)], share=True)
        assigned.append(Assigned(users[name]["login"], folder, sum(map(len, boxes[name].values()))))
    return assigned


def _by_person_and_slide(
    study: GirderStudy, regions: Sequence[Region]
) -> Mapping[str, Mapping[str, list[Box]]]:
    boxes: dict[str, dict[str, list[Box]]] = defaultdict(lambda: defaultdict(list))
    for region in regions:
        box = region.box & study.slide(region.slide).header.level_box(1)
        if box.is_empty:
            raise StudyError(f"A region for {region.annotator} lies off {region.slide}. Mend it.")
        boxes[study.config.person(region.annotator)][region.slide].append(box)
    return boxes


def _account(server: Server, name: str, config: StudyConfig) -> Record:
    for candidate in (name, *config.aliases.get(name, ())):
        user = server.find("resource/lookup", path=f"/user/{candidate.lower()}")
        user = user or (candidate.isalnum() and server.find(f"user/{candidate}"))
        if user and user["_modelType"] == "user":
            return dict(user)
    raise StudyError(
        f"{server.api_url} shows no account called {name}. Use their login, or give it under "
        "aliases in svgpcr.yaml."
    )


def _colors(study: GirderStudy, classes: Sequence[str]) -> dict[str, str]:
    """The classes asked for, else those that are declared or drawn, in the colours in use."""
    before_work = GirderStudy(study.server, study.folder)
    before_work.config = replace(study.config, roster=(), experts=())
    known = {rule.name: rule.color for rule in study.config.classes} | {
        **survey(before_work).colors
    }
    known = {name: color for name, color in known.items() if name not in study.config.ignore}
    if not (names := classes or list(known)):
        raise StudyError(f"{study.name} has no classes yet. Name them with --class.")
    return distinct_colors({name: known.get(name) for name in names}, {})


def _copy_in(folder: Record, study: GirderStudy, slide: str) -> Record:
    server, copies = study.server, study.copies[slide]
    for copy in copies:
        if copy["folderId"] == folder["_id"]:
            return copy
    # By default a copy takes every document along, even those that the copier cannot read.
    route = f"item/{copies[0]['_id']}/copy"
    copy = dict(server.post(route, folderId=folder["_id"], copyAnnotations=False))
    if AREAS_KEY in (copy.get("meta") or {}):
        server.put(f"item/{copy['_id']}/metadata", {AREAS_KEY: None})
    return copy


def _marks(boxes: Sequence[Box]) -> Layer:
    """Each round's regions are a layer of their own."""
    elements = [rectangle(box, "plan", "Annotate here") for box in boxes]
    attributes = {"kind": "assignment", "region": cache_key(sorted(boxes))}
    return Layer(marked_document("Regions to annotate", elements, attributes))
