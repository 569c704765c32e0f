"""A trained model, and its one file: safetensors, with JSON in its metadata. Never pickle."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from pydantic import Field, TypeAdapter
from safetensors import SafetensorError
from torch import Tensor

from svgpcr import __version__
from svgpcr.errors import ModelFileError
from svgpcr.features.novelty import Novelty
from svgpcr.features.pca import Projection
from svgpcr.features.spec import FeatureSpec
from svgpcr.model.methods import restore
from svgpcr.options import METHODS
from svgpcr.output import written_whole
from svgpcr.trained.record import CrowdRecord

FORMAT = 1
LARGEST_FILE_BYTES = 2**29


@dataclass(frozen=True, kw_only=True)
class Description:
    """The part of a model that is stored as JSON."""

    classes: tuple[str, ...]
    colors: Mapping[str, str]
    method: str
    features: FeatureSpec
    class_weights: tuple[Annotated[float, Field(gt=0, le=100)], ...]
    """A map multiplies the classifier's probabilities by these, and scales them to sum to 1."""
    crowd: CrowdRecord | None = None
    """All that is about people or slides. A published model has none."""
    training_key: str = ""
    """Stands for the drawings and settings that the model was trained on."""


@dataclass(frozen=True, kw_only=True, eq=False)
class TissueModel(Description):
    projection: Projection
    novelty: Novelty
    classifier: Mapping[str, Tensor]

    @property
    def annotators(self) -> tuple[str, ...]:
        return tuple(self.crowd.annotators) if self.crowd else ()

    @property
    def reliability(self) -> NDArray[np.float64]:
        """(annotator, said, true)."""
        size = len(self.classes)
        return np.reshape(self.crowd.reliability if self.crowd else [], (-1, size, size))

    def reliability_of(self, annotator: str) -> NDArray[np.float64]:
        """(said, true)."""
        if annotator not in self.annotators:
            known = ", ".join(self.annotators) or "nobody, as it is a published model"
            raise ModelFileError(f"The model has no annotator {annotator!r}. It knows {known}.")
        return np.asarray(self.reliability[self.annotators.index(annotator)])

    @cached_property
    def hash(self) -> str:
        """Stands for all that shapes a map, so publishing a model leaves it as it was."""
        settings = self.classes, self.method, self.features, self.class_weights
        return _digest(repr(settings), self._tensors())[:16]

    def anonymous(self) -> "TissueModel":
        return replace(self, crowd=None, training_key="")

    def save(self, path: Path) -> None:
        with written_whole(path) as draft:
            draft.write_bytes(self.to_bytes())

    def to_bytes(self) -> bytes:
        description, tensors = _DESCRIPTION.dump_json(self).decode(), self._tensors()
        record = {
            "format": FORMAT,
            "written_by": __version__,
            "checksum": _digest(description, tensors),
            "description": description,
        }
        # One entry, as safetensors writes several in no fixed order.
        return safetensors.torch.save(tensors, {"svgpcr": json.dumps(record)})

    def _tensors(self) -> dict[str, Tensor]:
        parts = {
            "projection": vars(self.projection),
            "familiarity": vars(self.novelty),
            "classifier": self.classifier,
        }
        return {
            f"{part}.{name}": tensor.detach().cpu().contiguous()
            for part, tensors in parts.items()
            for name, tensor in tensors.items()
        }


_DESCRIPTION = TypeAdapter(Description)


def load_model(path: Path | str) -> TissueModel:
    try:
        with Path(path).open("rb") as file:
            if Path(path).stat().st_size > LARGEST_FILE_BYTES:
                raise ModelFileError(f"{path} is too large to be a model. Check the path.")
            return model_from_bytes(file.read(), str(path))
    except OSError as error:
        raise ModelFileError(
            f"Cannot open the model {path}: {error.strerror}. `svgpcr train` writes one."
        ) from error


def model_from_bytes(content: bytes, source: str) -> TissueModel:
    try:
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        record = json.loads(header["__metadata__"]["svgpcr"])
        if record["format"] > FORMAT:
            raise ModelFileError(
                f"{source} has model format {record['format']}, from a newer svgpcr; this one "
                f"reads up to format {FORMAT}. Upgrade svgpcr."
            )
        tensors = safetensors.torch.load(content)
        if _digest(record["description"], tensors) != record["checksum"]:
            raise ValueError("the checksum does not match")
        model = TissueModel(
            **vars(_DESCRIPTION.validate_json(record["description"])),
            projection=Projection(**_part(tensors, "projection")),
            novelty=Novelty(**_part(tensors, "familiarity")),
            classifier=_part(tensors, "classifier"),
        )
        _check_parts_fit(model)
    except (
        SafetensorError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RuntimeError,
    ) as error:
        raise ModelFileError(
            f"{source} is damaged or not a svgpcr model. Copy it again, or train it anew."
        ) from error
    return model


def _check_parts_fit(model: TissueModel) -> None:
    """Anyone can write a file with a right checksum, so one cell is classified as a trial."""
    features = model.projection(torch.zeros(1, len(model.projection.matrix)))
    model.novelty.distance(features)
    classifier = restore(model.method, model.classifier, torch.device("cpu"))
    if not (
        classifier.probabilities(features).shape == (1, len(model.classes))
        and 2 <= len(set(model.classes)) == len(model.classes) == len(model.class_weights) < 255
        and model.method in METHODS
        and all(re.fullmatch("#[0-9a-f]{6}", model.colors[name]) for name in model.classes)
        and (model.crowd is None or model.crowd.classes == model.classes)
        and model.features.width in (None, len(model.projection.matrix))
    ):
        raise ValueError("its parts do not belong together")


def _part(tensors: Mapping[str, Tensor], part: str) -> dict[str, Any]:
    prefix = f"{part}."
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}


def _digest(text: str, tensors: Mapping[str, Tensor]) -> str:
    return hashlib.sha256(text.encode() + safetensors.torch.save(dict(tensors))).hexdigest()
