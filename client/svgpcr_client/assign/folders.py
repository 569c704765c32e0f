"""Setting up a blinded study: a folder for each annotator, which only she and the lead can read."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from svgpcr.annotations.layers import marked_document
from svgpcr.annotations.text import folded, tidy
from svgpcr.errors import ServerError, StudyError
from svgpcr.grid import Box
from svgpcr.progress import Progress, silent, tracked
from svgpcr.study.colors import distinct_colors
from svgpcr.study.config import StudyConfig
from svgpcr.study.survey import survey
from svgpcr.study.warnings import listed
from svgpcr.workflows.suggest.results import rectangle
from svgpcr_client.assign.accounts import Region, account_of, annotator_folders, assigned_regions
from svgpcr_client.assign.blinding import exposures, restrict
from svgpcr_client.assign.published import hand_down
from svgpcr_client.conventions.marks import AREAS_KEY, MPP_KEY
from svgpcr_client.conventions.study import annotator_folder_name, is_config
from svgpcr_client.rest.items import OWN, ensure_folder, items_in
from svgpcr_client.rest.server import Record
from svgpcr_client.results.layers import Layer, post_layers
from svgpcr_client.results.storage import private_folder
from svgpcr_client.study.folder import GirderStudy
from svgpcr_client.study.groups import OfferedGroups, offer_classes
from svgpcr_client.study.models import published_model
from svgpcr_client.study.settings import upload_settings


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
    """Checks everything before it keeps anything. A later round adds to the same folders, and a
    region that a person has already is not marked twice."""
    server = study.server
    if study.folder["_accessLevel"] < OWN:
        raise ServerError(f"Only an owner of {study.name} can assign it. Ask for that access.")
    boxes = _by_person_and_slide(study, regions)
    users = {name: account_of(study, name) for name in boxes}
    folder_names = {name: annotator_folder_name(user["login"]) for name, user in users.items()}
    if not allow_seen and (seen := list(exposures(study, users, folder_names))):
        raise StudyError(
            f"The study would not be blind: {listed(seen, 3)}. Take that access away, or assign "
            "anyway with --allow-seen."
        )
    whole = GirderStudy.around(server, study.folder["_id"])
    model, colors = published_model(whole), _colors(study, classes)
    marked = set(assigned_regions(study))
    folders = _own_folders(study, users.values())
    if not any(map(is_config, whole.own_items)):
        upload_settings(server, study.folder, StudyConfig())  # Makes a copy's study this folder.
    offer_classes(server, study.folder, colors)
    private, assigned = private_folder(server), []
    for name in tracked(boxes, "Making folders", progress):
        login = users[name]["login"]
        if not items_in(server, folder := folders[login]):
            restrict(server, folder, users[name]["_id"])
        for slide, own in boxes[name].items():
            if new := [box for box in own if Region(slide, login, box) not in marked]:
                post_layers(private, _copy_in(folder, study, slide), [_marks(new)], share=True)
        assigned.append(Assigned(login, folder, sum(map(len, boxes[name].values()))))
    for folder in folders.values():
        offer_classes(server, folder, colors, no_default=True)
    hand_down(server, model, whole.settings.model or "", folders.values())
    return assigned


def _by_person_and_slide(
    study: GirderStudy, regions: Sequence[Region]
) -> Mapping[str, Mapping[str, list[Box]]]:
    """Names match in any letter case."""
    slides = {folded(name): name for name in study.slide_names}
    people: dict[str, str] = {}
    boxes: dict[str, dict[str, list[Box]]] = defaultdict(lambda: defaultdict(list))
    for region in regions:
        slide, person = slides.get(folded(region.slide), region.slide), region.annotator
        box = region.box & study.slide(slide).header.level_box(1)
        if box.is_empty:
            raise StudyError(f"A region for {person} lies off {slide}. Mend it.")
        person = study.config.person(person)
        boxes[people.setdefault(folded(person), person)][slide].append(box)
    return boxes


def _own_folders(study: GirderStudy, users: Iterable[Record]) -> dict[str, Record]:
    """By login: these people's folders, made if need be, and the others that the caller owns.

    One that the caller may not read shows itself only when she tries to make it.
    """
    server, there, made = study.server, annotator_folders(study), list[Record]()
    folders = {login: one for login, one in there.items() if one["_accessLevel"] >= OWN}
    for login in (user["login"] for user in users):
        name = annotator_folder_name(login)
        folder = there.get(login) or ensure_folder(server, study.folder["_id"], name, kind="")
        if folder["_accessLevel"] < OWN:
            for one in made:
                server.delete(f"folder/{one['_id']}")
            owner = study.login_of(folder["creatorId"])
            raise StudyError(
                f"The folder {name} belongs to {owner}, who assigned {study.name} before. Ask "
                "them to assign this round, or to make you an owner of the annotators' folders."
            )
        made += [] if login in there else [folder]
        folders[login] = folder
    return folders


def _colors(study: GirderStudy, classes: Sequence[str]) -> dict[str, str]:
    """The classes on offer already, and those asked for or else declared or drawn.

    Each keeps the spelling and the colour that is in use.
    """
    server, config = study.server, study.config
    before_work = GirderStudy(server, study.folder, study.options)
    before_work.config = replace(config, roster=(), experts=())
    in_use = {rule.name: rule.color for rule in config.classes} | {**survey(before_work).colors}
    offered: dict[str, str | None] = {}
    for folder in (*annotator_folders(study).values(), study.folder):
        offered = {**OfferedGroups.in_folder(server, folder["_id"]).colors, **offered}
    known = {folded(name): (name, color) for name, color in (in_use | offered).items()}
    asked = map(tidy, classes) if classes else (one for one in in_use if one not in config.ignore)
    chosen = dict(known.setdefault(folded(name), (name, None)) for name in (*offered, *asked))
    if not chosen:
        raise StudyError(f"{study.name} has no classes yet. Name them with --class.")
    return distinct_colors(chosen, {})


def _copy_in(folder: Record, study: GirderStudy, slide: str) -> Record:
    server, copies = study.server, study.copies[slide]
    for copy in copies:
        if copy["folderId"] == folder["_id"]:
            return copy
    # By default a copy takes every document along, even those that the copier cannot read.
    route = f"item/{copies[0]['_id']}/copy"
    copy = dict(server.post(route, folderId=folder["_id"], copyAnnotations=False))
    # She may not read the slides.csv that gives a pixel size, and a map's areas would sway her.
    options = study.slide(slide).options
    notes = {AREAS_KEY: None, MPP_KEY: options.force_mpp or options.mpp}
    server.put(f"item/{copy['_id']}/metadata", notes)
    return copy


def _marks(boxes: Sequence[Box]) -> Layer:
    """Each round's regions are a layer of their own, which shows as the slide opens."""
    elements = [rectangle(box, "plan", "Annotate here") for box in boxes]
    mark = {"kind": "assignment", "region": hashlib.sha256(repr(boxes).encode()).hexdigest()}
    document = marked_document("Regions to annotate", elements, mark)
    return Layer(document | {"display": {"visible": True}})
