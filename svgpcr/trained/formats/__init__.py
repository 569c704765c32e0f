"""The model file: safetensors, with JSON in its metadata. Never pickle.

Each format has a module with records of its own, so that the classes which the rest of svgpcr uses
can change without changing any file. Only the newest format is written.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import NamedTuple

import safetensors.torch
from torch import Tensor

from svgpcr import __version__
from svgpcr.errors import ModelFileError
from svgpcr.trained.description import Description
from svgpcr.trained.formats import format1, format2

FORMATS = {1: format1, 2: format2}
NEWEST = max(FORMATS)


class Stored(NamedTuple):
    description: Description
    tensors: Mapping[str, Tensor]
    written_by: str


def read(content: bytes, source: str) -> Stored:
    """Raises `ModelFileError` for a newer format, and whatever its parsers do for damage."""
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    envelope = json.loads(header["__metadata__"]["svgpcr"])
    if envelope["format"] > NEWEST:
        raise ModelFileError(
            f"{source} has model format {envelope['format']}, from a newer svgpcr; this one "
            f"reads up to format {NEWEST}. Upgrade svgpcr."
        )
    module, tensors = FORMATS[envelope["format"]], safetensors.torch.load(content)
    if module.checksum(content, envelope, tensors) != envelope["checksum"]:
        raise ValueError("the checksum does not match")
    return Stored(module.parse(envelope["description"]), tensors, str(envelope["written_by"]))


def write(description: str, tensors: Mapping[str, Tensor]) -> bytes:
    """A file of the newest format, from the JSON that its `dump` gives."""
    envelope = {
        "format": NEWEST,
        "written_by": __version__,
        "checksum": format2.BLANK_CHECKSUM,
        "description": description,
    }
    # One entry, as safetensors writes several in no fixed order.
    return format2.signed(safetensors.torch.save(dict(tensors), {"svgpcr": json.dumps(envelope)}))


def model_hash(description: Description, tensors: Mapping[str, Tensor]) -> str:
    """Maps and layers name their model by this, so it must never change for a stored model.

    A model that format 1 can hold has format 1's hash, in whichever format it is saved.
    """
    settings = format1.hashed_text(description) or format2.hashed_text(description)
    settings += "".join(area.model_dump_json() for area in description.corrections)
    return hashlib.sha256(settings.encode() + format1.tensor_bytes(tensors)).hexdigest()[:16]
