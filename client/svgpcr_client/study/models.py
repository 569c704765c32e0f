"""Model files on a server: the one that was picked, and the one that a study has published."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from svgpcr.errors import ModelFileError, ServerError, StudyError
from svgpcr_client.conventions.marks import mark_of
from svgpcr_client.conventions.study import HANDED_DOWN, is_address, item_at
from svgpcr_client.places import locate
from svgpcr_client.rest.items import content_of, files_of, folders_in, items_in
from svgpcr_client.rest.server import Record, Server
from svgpcr_client.study.folder import GirderStudy

if TYPE_CHECKING:
    from svgpcr.trained.model import TissueModel

MODEL_FILE = "model.safetensors"


@dataclass(frozen=True)
class StoredModel:
    model: "TissueModel"
    file: Record


def fetch_model(server: Server, file: Record) -> StoredModel:
    from svgpcr.trained.model import LARGEST_FILE_BYTES, model_from_bytes

    if file["size"] > LARGEST_FILE_BYTES:
        raise ModelFileError(f"{file['name']} is too large to be a model. Choose another file.")
    return StoredModel(model_from_bytes(content_of(server, file), file["name"]), file)


def locate_model(server: Server, address: str) -> Record:
    return model_file(server, locate(server, address, "file", "item"))


def model_file(server: Server, found: Record) -> Record:
    """The model's file, given that file, an item of one file, or any part of a model's item.

    HistomicsUI's picker takes an item's first file by name, whichever that is.
    """
    is_file = found["_modelType"] == "file"
    item = server.get(f"item/{found['itemId']}") if is_file else found
    marked = mark_of(item).get("model")
    if is_file and not marked:
        return found
    files = files_of(server, item)
    # A copy of the item has its mark, but files of its own.
    own = [file for file in files if file["_id"] == marked]
    own = own or [file for file in files if len(files) == 1 or file["name"] == MODEL_FILE]
    if len(own) != 1:
        raise ServerError(f"{item['name']} holds {len(files)} files. Choose the model's own file.")
    return own[0]


def published_model(study: GirderStudy) -> Record | None:
    """The file that svgpcr.yaml names. An annotator who may not read that has a copy of her own."""
    server, named = study.server, study.settings.model
    if named is None:
        handed = [one for one in study.own_items if mark_of(one).get("kind") == HANDED_DOWN]
        return model_file(server, handed[-1]) if handed else None
    if is_address(named):
        return locate_model(server, named)
    item = item_at(
        named, study.folder, lambda one: folders_in(server, one), lambda one: items_in(server, one)
    )
    if item is None:
        raise StudyError(
            f"svgpcr.yaml names the model {named}, but {study.name} has no such item that you may "
            "read. Upload it there, or remove that line."
        )
    return model_file(server, item)
