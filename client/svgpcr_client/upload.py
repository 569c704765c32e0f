"""Copying a local study to a Girder folder, keeping who drew what."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import shapely
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.formats.dsa import read_documents
from svgpcr.annotations.layers import drawing_document
from svgpcr.errors import ServerError
from svgpcr.progress import Progress, silent, tracked
from svgpcr.study.local import LocalStudy, StudySlide
from svgpcr.study.slide_table import COLUMNS, SLIDE_TABLE
from svgpcr.study.survey import survey
from svgpcr.tables import write_csv
from svgpcr_client.conventions.study import is_config, is_slide
from svgpcr_client.places import locate
from svgpcr_client.rest.documents import add_document, own_documents_on, whole_document
from svgpcr_client.rest.items import (
    ensure_item,
    ensure_large_image,
    files_of,
    items_in,
    require_write,
    upload_path,
)
from svgpcr_client.rest.server import Record, Server
from svgpcr_client.study.folder import GirderStudy
from svgpcr_client.study.groups import offer_classes
from svgpcr_client.study.settings import upload_settings
from svgpcr_client.study.slide import GirderSlide

UPLOADED = "uploaded"
"""The attribute that stands for a document's content as it was uploaded."""


@dataclass(frozen=True)
class Uploaded:
    items: dict[str, Record]
    """By slide name."""
    warnings: tuple[str, ...]


def upload_study(
    server: Server, local_folder: Path, folder_id: str, progress: Progress = silent
) -> Uploaded:
    """Each person's outlines on a slide become one document of the uploader's that names them.

    A rerun sends only what is missing or changed, so it also resumes a broken upload.
    """
    folder = locate(server, folder_id, "folder")
    require_write(folder, "upload to it")
    study = LocalStudy(local_folder)
    found = survey(study, progress=progress)
    slides, warnings = {name: study.slide(name) for name in study.slide_names}, [*found.warnings]
    drawn, items = {slide.name: slide.drawn for slide in found.slides}, {}
    for name in tracked(slides, "Uploading slides", progress):
        item = items[name] = _slide(server, folder, slides[name])
        earlier = own_documents_on(server, item["_id"])
        for annotator, areas in drawn.get(name, {}).items():
            document = drawing_document(annotator, areas, found.colors, annotator)
            if not _send(server, item, document, earlier):
                warnings.append(
                    f"{annotator}'s outlines on {name} were edited on the server, and stay as "
                    "they are. Delete them there to upload them again."
                )
    warnings += _slide_table(server, study, folder)
    return Uploaded(items, (*warnings, *_settings(server, study, folder, found.colors)))


def _settings(
    server: Server, study: LocalStudy, folder: Record, colors: Mapping[str, str]
) -> Iterator[str]:
    """Unless the uploader is an importer, only her own jobs would believe the documents' names."""
    remote = GirderStudy(server, folder)
    login = remote.login_of(server.user_id)
    if not any(is_config(item) and item["size"] for item in items_in(server, folder)):
        offer_classes(server, folder, colors)
        config = replace(study.config, importers=(*study.config.importers, server.user_id))
        if config.model and (model := study.folder / config.model).is_file():
            _file(server, ensure_item(server, folder, model.name), model)
            config = replace(config, model=model.name)
        upload_settings(server, folder, config)
    elif not {login, server.user_id} & set(remote.settings.importers):
        yield (
            f"The svgpcr.yaml in {folder['name']} was kept. Add {login} to its importers, "
            "or other people's jobs will credit all these outlines to that account."
        )


def _slide_table(server: Server, study: LocalStudy, folder: Record) -> Iterator[str]:
    """It stays a file, since blinded annotators' copies of a slide would show its metadata."""
    there = GirderStudy(server, folder).settings.slides
    if study.config.slides and not there:
        with TemporaryDirectory() as scratch:
            path = Path(scratch, SLIDE_TABLE)
            write_csv(path, tuple(COLUMNS), map(astuple, study.config.slides.values()))
            upload_path(server, ensure_item(server, folder, SLIDE_TABLE), path)
    elif study.config.slides and there != study.config.slides:
        yield f"The {SLIDE_TABLE} in {folder['name']} differs, and was kept. Delete it to renew it."


def _slide(server: Server, folder: Record, slide: StudySlide) -> Record:
    item = ensure_item(server, folder, slide.path.name)
    ensure_large_image(server, item, _file(server, item, slide.path))
    item = dict(server.get(f"item/{item['_id']}"))
    if is_slide(item) and GirderSlide(server, item).header.bounds != slide.header.bounds:
        raise ServerError(
            f"{slide.path.name} has another size on the server, as a slide of several files does "
            "without the rest. Have an admin import it into an assetstore."
        )
    return item


def _file(server: Server, item: Record, path: Path) -> Record:
    there = files_of(server, item)
    if there and there[0]["size"] != path.stat().st_size:
        raise ServerError(
            f"The folder on the server holds a different {path.name}. Rename or remove one of them."
        )
    return there[0] if there else upload_path(server, item, path)


def _send(server: Server, item: Record, document: Record, earlier: list[Record]) -> bool:
    """Replaces that person's earlier upload; False if that was edited, and so stays."""
    attributes = document["attributes"]
    attributes[UPLOADED] = hashlib.sha256(json.dumps(document).encode()).hexdigest()
    same_person = [
        one
        for one in earlier
        if UPLOADED in (noted := one["annotation"].get("attributes") or {})
        and noted.get("annotator") == attributes["annotator"]
    ]
    stale = [
        one
        for one in same_person
        if one["annotation"]["attributes"][UPLOADED] != attributes[UPLOADED]
        and not _same_outlines(whole_document(server, one["_id"]), document)
    ]
    if any(one["updated"] != one["created"] for one in stale):
        return False
    if stale == same_person:
        add_document(server, item["_id"], document)
    for one in stale:
        server.delete(f"annotation/{one['_id']}")
    return True


def _same_outlines(stored: Record | None, new: Record) -> bool:
    """Another version of svgpcr may write the same outlines in another way."""
    if stored is None:
        return False
    there, here = _areas(stored), _areas(new)
    return there.keys() == here.keys() and all((there[one] ^ here[one]).area < 1 for one in here)


def _areas(document: Record) -> dict[str, BaseGeometry]:
    shapes = defaultdict(list)
    for drawing in read_documents(document, "An uploaded document"):
        for shape in drawing.shapes:
            shapes[shape.label.name].append(shape.geometry)
    return {name: shapely.union_all(parts) for name, parts in shapes.items()}
