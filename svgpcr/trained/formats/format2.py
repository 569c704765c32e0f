"""Format 2, of svgpcr 0.2: several backbones, and a checksum of the file's own bytes.

A field may be added to `ModelRecord`, with a default. Any other change is a new format.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field
from torch import Tensor

from svgpcr.features.spec import BackboneSpec, FeatureSpec, Layer, Pooling
from svgpcr.slides.stain import LabStatistics
from svgpcr.trained.baseline import Baseline
from svgpcr.trained.corrected import CorrectedArea
from svgpcr.trained.description import Description, TrainedOn
from svgpcr.trained.formats.format1 import PoolingRecord, StainRecord
from svgpcr.trained.record import Amount, Count, CrowdRecord, Frozen

BLANK_CHECKSUM = "0" * 64


class LayerRecord(Frozen):
    name: str
    width: Annotated[int, Field(ge=1)]
    stride_px: Literal[1, 2, 4, 8, 16, 32, 64]


class BackboneRecord(Frozen):
    name: str
    weights_hash: str
    downsample: Literal[1, 2, 4, 8]
    halo_px: Annotated[int, Field(ge=0, le=1024)]
    anchored_tile_px: Annotated[int, Field(ge=64, le=4096)] | None
    layers: tuple[LayerRecord, ...]
    square_root: bool
    poolings: tuple[PoolingRecord, ...]


class FeaturesRecord(Frozen):
    recipe: str
    engine: str
    mpp: Annotated[float, Field(ge=0.05, le=20)]
    backbones: tuple[BackboneRecord, ...] = Field(min_length=1)
    stain: str
    stain_reference: StainRecord
    tissue_finder: Literal["fixed", "glass", "inked"]
    keeps_lumina: bool


class TotalsRecord(Frozen):
    slides: Count
    annotators: Count
    experts: Count
    area_mm2: tuple[Amount, ...]


class ModelRecord(Frozen):
    classes: tuple[str, ...]
    colors: dict[str, str]
    method: str
    features: FeaturesRecord
    class_weights: tuple[Annotated[float, Field(gt=0, le=100)], ...]
    crowd: CrowdRecord | None
    """The Girder plugin takes a model in which this is null for a published one."""
    published_totals: TotalsRecord | None
    training_key: str
    baseline: Baseline | None = None
    corrections: tuple[CorrectedArea, ...] = ()


def dump(model: Description) -> str:
    return ModelRecord.model_validate(model, from_attributes=True).model_dump_json()


def parse(text: str) -> Description:
    record = ModelRecord.model_validate_json(text)
    stored, totals = record.features, record.published_totals
    features = FeatureSpec(
        recipe=stored.recipe,
        engine=stored.engine,
        mpp=stored.mpp,
        backbones=tuple(map(_backbone, stored.backbones)),
        stain=stored.stain,
        stain_reference=LabStatistics(**dict(stored.stain_reference)),
        tissue_finder=stored.tissue_finder,
        keeps_lumina=stored.keeps_lumina,
    )
    return Description(
        classes=record.classes,
        colors=record.colors,
        method=record.method,
        features=features,
        class_weights=record.class_weights,
        crowd=record.crowd,
        published_totals=TrainedOn(**dict(totals)) if totals else None,
        baseline=record.baseline,
        corrections=record.corrections,
        training_key=record.training_key,
    )


def checksum(content: bytes, envelope: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> str:
    """The SHA-256 of the whole file, with zeros in place of the checksum itself."""
    blank = content.replace(envelope["checksum"].encode(), BLANK_CHECKSUM.encode(), 1)
    return hashlib.sha256(blank).hexdigest()


def signed(blank: bytes) -> bytes:
    return blank.replace(BLANK_CHECKSUM.encode(), hashlib.sha256(blank).hexdigest().encode(), 1)


def hashed_text(model: Description) -> str:
    """The settings as they enter the model's hash."""
    features = FeaturesRecord.model_validate(model.features, from_attributes=True).model_dump()
    weights = [float(weight) for weight in model.class_weights]
    return json.dumps([model.classes, model.method, features, weights], sort_keys=True)


def _backbone(stored: BackboneRecord) -> BackboneSpec:
    return BackboneSpec(
        name=stored.name,
        poolings=tuple(Pooling(**dict(each)) for each in stored.poolings),
        downsample=stored.downsample,
        weights_hash=stored.weights_hash,
        layers=tuple(Layer(**dict(each)) for each in stored.layers),
        square_root=stored.square_root,
        halo_px=stored.halo_px,
        anchored_tile_px=stored.anchored_tile_px,
    )
