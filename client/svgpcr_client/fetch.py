"""Downloading what jobs have stored."""

import json
from collections.abc import Iterator
from pathlib import Path

from svgpcr.annotations.layers import body_of
from svgpcr.output import file_name, written_whole
from svgpcr.slides.names import stem_of
from svgpcr_client.conventions.jobs import Job
from svgpcr_client.conventions.marks import last_used, layer_mark, mark_of
from svgpcr_client.rest.documents import exists, own_documents_on
from svgpcr_client.rest.items import content_of, files_of, folders_in
from svgpcr_client.rest.server import Record, Server
from svgpcr_client.results.pictures import readable_layer
from svgpcr_client.results.storage import REPORT_TABLE, ResultFolder, private_folder
from svgpcr_client.study.folder import GirderStudy

RESULTS = ("model", "refinement", "evaluation", "table", "suggestions")


def fetch(server: Server, source: Record, folder: Path) -> Iterator[Path]:
    """Writes what a job stored, a result's files, a slide's layers, or all that of a folder.

    From a folder, these are the user's own layers and her latest result of each kind.
    """
    layers, items = _stored_by(server, source)
    taken: set[str] = set()
    for layer_id in layers:
        if document := readable_layer(server, layer_id):
            name = _layer_name(server.get(f"item/{document['itemId']}"), document)
            name = f"{name}.{document['_id']}" if name.casefold() in taken else name
            taken.add(name.casefold())
            yield _write(folder / f"{name}.json", json.dumps(body_of(document)).encode())
    for item in items:
        for file in files_of(server, item):
            name = file["name"]
            name = name.removeprefix(REPORT_TABLE) if name.endswith(".csv") else name
            path = folder / file_name(mark_of(item)["kind"]) / file_name(name)
            yield _write(path, content_of(server, file))


def _stored_by(server: Server, source: Record) -> tuple[list[str], list[Record]]:
    """Layers' ids, newest first, and items."""
    if source["_modelType"] == "job":
        stored = Job.from_record(source).stored
        layers = [key for kind, key in stored if kind == "layer" and exists(server, key)]
        items = (server.find(f"item/{key}") for kind, key in stored if kind != "layer")
        return layers, list({mark_of(item)["kind"]: item for item in items if item}.values())
    if source["_modelType"] == "item":
        return ([], [source]) if mark_of(source) else (_own_layers(server, source), [])
    shared = [one for one in folders_in(server, source) if mark_of(one).get("kind") == "shared"]
    results = [
        item
        for results in (private_folder(server), *(ResultFolder(server, one) for one in shared))
        for item in results.items(*RESULTS, study_id=source["_id"])
        if item["creatorId"] == server.user_id
    ]
    latest = {mark_of(item)["kind"]: item for item in sorted(results, key=last_used)}
    slides = (item for copies in GirderStudy(server, source).copies.values() for item in copies)
    layers = [layer for item in slides for layer in _own_layers(server, item)]
    return layers, list(latest.values())


def _own_layers(server: Server, item: Record) -> list[str]:
    return [one["_id"] for one in own_documents_on(server, item["_id"])[::-1] if layer_mark(one)]


def _layer_name(item: Record, document: Record) -> str:
    """Never the bare stem, under which a person's exported outlines are kept."""
    mark = layer_mark(document)
    kind = f"as {mark['as']}" if mark.get("as") else mark.get("kind")
    part = ".region" if mark.get("region") else ""
    return file_name(f"{stem_of(item['name'])}.{kind}{part}")


def _write(path: Path, content: bytes) -> Path:
    with written_whole(path) as draft:
        draft.write_bytes(content)
    return path
