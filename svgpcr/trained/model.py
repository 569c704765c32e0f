"""A trained model, and saving and loading it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from shapely.geometry.base import BaseGeometry
from torch import Tensor

from svgpcr import __version__
from svgpcr.display import data_frame, notebook_html
from svgpcr.errors import ModelFileError
from svgpcr.features.novelty import Novelty
from svgpcr.features.pca import Projection
from svgpcr.model.methods import restore
from svgpcr.options import METHODS
from svgpcr.output import refuse_to_replace, written_whole
from svgpcr.slides.slide import Slide, content_key
from svgpcr.trained import formats
from svgpcr.trained.description import Description
from svgpcr.trained.formats.format2 import dump

if TYPE_CHECKING:
    import pandas as pd

LARGEST_FILE_BYTES = 2**29


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TissueModel(Description):
    projection: Projection
    novelty: Novelty
    classifier: Mapping[str, Tensor]
    written_by: str = __version__
    """The release that wrote the file from which the model was loaded."""

    @property
    def annotators(self) -> tuple[str, ...]:
        return tuple(self.crowd.annotators) if self.crowd else ()

    @property
    def reliability(self) -> NDArray[np.float64]:
        """(annotator, said, true). Nobody is known to mistake a class that corrections added."""
        matrices = np.tile(np.eye(len(self.classes)), (len(self.annotators), 1, 1))
        if crowd := self.crowd:
            matrices[:, : len(crowd.classes), : len(crowd.classes)] = crowd.reliability
        return matrices

    def reliability_of(self, annotator: str) -> NDArray[np.float64]:
        """(said, true). The name may be in any letter case, unless that fits two people."""
        alike = [name for name in self.annotators if name.casefold() == annotator.casefold()]
        annotator = alike[0] if len(alike) == 1 else annotator
        if annotator not in self.annotators:
            known = ", ".join(self.annotators) or "nobody, as it is a published model"
            raise ModelFileError(f"The model has no annotator {annotator!r}. It knows {known}.")
        return np.asarray(self.reliability[self.annotators.index(annotator)])

    @cached_property
    def hash(self) -> str:
        """Stands for all that shapes a map. Publishing leaves it, unless that drops corrections."""
        return formats.model_hash(self, self._tensors())

    def corrections_on(self, slide: Slide) -> list[tuple[str, BaseGeometry]]:
        """The class and area of each. Where two overlap, the later one counts."""
        on_slide = (one for one in self.corrections if one.slide == content_key(slide))
        return [(one.name, one.geometry) for one in on_slide]

    def anonymous(self) -> "TissueModel":
        return replace(
            self, crowd=None, published_totals=self.trained_on, corrections=(), training_key=""
        )

    def save(self, path: Path | str) -> None:
        require_model_place(path := Path(path).expanduser())
        with written_whole(path) as draft:
            draft.write_bytes(self.to_bytes())

    def to_bytes(self) -> bytes:
        return formats.write(dump(self), self._tensors())

    def to_frame(self) -> "pd.DataFrame":
        """How often each annotator says one class where the truth is another."""
        rows = [
            (self.annotators[who], self.classes[said], self.classes[true], float(share))
            for (who, said, true), share in np.ndenumerate(self.reliability)
        ]
        return data_frame(["annotator", "said", "true", "share"], rows)

    def __repr__(self) -> str:
        classes = ", ".join(self.classes)
        return f"<TissueModel {self.hash}: {classes}; {len(self.annotators)} annotator(s)>"

    def _repr_html_(self) -> str:
        rows = [
            [who, *(f"{share:.2f}" for share in matrix.diagonal())]
            for who, matrix in zip(self.annotators, self.reliability, strict=True)
        ]
        notes = ["Each figure is the share of that class which the annotator labels rightly."]
        table = [["Annotator", *self.classes], *rows]
        return notebook_html(f"Model {self.hash}", table, notes if rows else [])

    def _tensors(self) -> dict[str, Tensor]:
        """Under their names in every format."""
        tensors = {
            "projection.matrix": self.projection.matrix,
            "projection.shift": self.projection.shift,
            "familiarity.landmarks": self.novelty.prototypes,
            "familiarity.reach": self.novelty.threshold,
        } | {f"classifier.{name}": tensor for name, tensor in self.classifier.items()}
        if self.novelty.scale is not None:
            tensors["novelty.scale"] = self.novelty.scale
        return {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}


def require_model_place(path: Path | str) -> None:
    """Raises unless `path` is free or holds a model, which a new one may replace."""
    refuse_to_replace([Path(path)], lambda path: bool(load_model(path)))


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
        description, tensors, written_by = formats.read(content, source)
        model = TissueModel(
            **vars(description),
            projection=Projection(tensors["projection.matrix"], tensors["projection.shift"]),
            novelty=Novelty(
                tensors["familiarity.landmarks"],
                tensors["familiarity.reach"],
                tensors.get("novelty.scale"),
            ),
            classifier={
                name.removeprefix("classifier."): tensor
                for name, tensor in tensors.items()
                if name.startswith("classifier.")
            },
            written_by=written_by,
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
    widths, totals, seen = model.features.widths, model.published_totals, model.baseline
    drawn = model.crowd.classes if model.crowd else ()
    if not (
        classifier.probabilities(features).shape == (1, len(model.classes))
        and 2 <= len(set(model.classes)) == len(model.classes) == len(model.class_weights) < 255
        and model.method in METHODS
        and all(re.fullmatch("#[0-9a-f]{6}", model.colors[name]) for name in model.classes)
        and drawn == model.classes[: len(drawn)]
        and (widths is None or sum(widths) == len(model.projection.matrix))
        and (totals is None or len(totals.area_mm2) <= len(model.classes))
        and (seen is None or len(seen.mean) == len(seen.deviation) == features.shape[1])
        and all(one.name in model.classes for one in model.corrections)
        and model.hash
    ):
        raise ValueError("its parts do not belong together")
