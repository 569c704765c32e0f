"""Format 1, of svgpcr 0.1: one backbone, which is VGG16 on the shared engine. Never change it."""

import hashlib
import json
from collections.abc import Mapping
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from svgpcr.features.backbones.vgg import HALOS_PX, LAYERS
from svgpcr.features.spec import BackboneSpec, FeatureSpec, Pooling
from svgpcr.slides.stain import LabStatistics
from svgpcr.trained.description import Description
from svgpcr.trained.record import CrowdRecord, Frozen

TISSUE_FINDER = "fixed"
DTYPES = {
    torch.int64: "I64",
    torch.float64: "F64",
    torch.float32: "F32",
    torch.int32: "I32",
    torch.bfloat16: "BF16",
    torch.float16: "F16",
    torch.uint8: "U8",
    torch.bool: "BOOL",
}
"""In the order in which tensors are laid out."""


class PoolingRecord(Frozen):
    layers: tuple[str, ...]
    window_cells: Annotated[int, Field(ge=1, le=255)]


class StainRecord(Frozen):
    mean: tuple[float, float, float]
    deviation: tuple[float, float, float]


class FeaturesRecord(Frozen):
    recipe: str
    engine: str
    backbone: str
    weights_hash: str
    mpp: Annotated[float, Field(ge=0.05, le=20)]
    poolings: tuple[PoolingRecord, ...]
    square_root: bool
    stain: str
    stain_reference: StainRecord


class ModelRecord(Frozen):
    classes: tuple[str, ...]
    colors: dict[str, str]
    method: str
    features: FeaturesRecord
    class_weights: tuple[Annotated[float, Field(gt=0, le=100)], ...]
    crowd: CrowdRecord | None = None
    training_key: str = ""


def parse(text: str) -> Description:
    record = ModelRecord.model_validate_json(text)
    stored = record.features
    poolings = tuple(Pooling(each.layers, each.window_cells) for each in stored.poolings)
    features = FeatureSpec(
        recipe=stored.recipe,
        engine=stored.engine,
        mpp=stored.mpp,
        backbones=(_backbone(stored.backbone, stored.weights_hash, poolings, stored.square_root),),
        stain=stored.stain,
        stain_reference=LabStatistics(
            stored.stain_reference.mean, stored.stain_reference.deviation
        ),
        tissue_finder=TISSUE_FINDER,
    )
    return Description(
        classes=record.classes,
        colors=record.colors,
        method=record.method,
        features=features,
        class_weights=record.class_weights,
        crowd=record.crowd,
        training_key=record.training_key,
    )


def checksum(content: bytes, envelope: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> str:
    return hashlib.sha256(envelope["description"].encode() + tensor_bytes(tensors)).hexdigest()


def hashed_text(model: Description) -> str | None:
    """The settings as they enter the model's hash; None if this format cannot hold them."""
    features, (first, *others) = model.features, model.features.backbones
    implied = _backbone(first.name, first.weights_hash, first.poolings, first.square_root)
    if others or first != implied or features.tissue_finder != TISSUE_FINDER:
        return None
    poolings = ", ".join(
        f"Pooling(layers={each.layers!r}, window_cells={each.window_cells})"
        for each in first.poolings
    )
    stain = features.stain_reference
    return (
        f"({tuple(model.classes)!r}, {model.method!r}, FeatureSpec(recipe={features.recipe!r}, "
        f"engine={features.engine!r}, backbone={first.name!r}, "
        f"weights_hash={first.weights_hash!r}, mpp={float(features.mpp)!r}, "
        f"poolings=({poolings}{',' * (len(first.poolings) == 1)}), "
        f"square_root={first.square_root}, stain={features.stain!r}, "
        f"stain_reference=LabStatistics(mean={stain.mean!r}, deviation={stain.deviation!r})), "
        f"{tuple(map(float, model.class_weights))!r})"
    )


def tensor_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    """The tensors as safetensors laid them out when this format was made."""
    header, data = {}, b""
    for name in sorted(tensors, key=lambda name: (list(DTYPES).index(tensors[name].dtype), name)):
        tensor, start = tensors[name], len(data)
        data += tensor.reshape(-1).view(torch.uint8).numpy().tobytes()
        header[name] = {
            "dtype": DTYPES[tensor.dtype],
            "shape": list(tensor.shape),
            "data_offsets": [start, len(data)],
        }
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text + data


def _backbone(
    name: str, weights_hash: str, poolings: tuple[Pooling, ...], square_root: bool
) -> BackboneSpec:
    """The format leaves VGG16's geometry unsaid."""
    layers = tuple(each for each in LAYERS if any(each.name in one.layers for one in poolings))
    return BackboneSpec(
        name,
        poolings,
        weights_hash=weights_hash,
        layers=layers,
        square_root=square_root,
        halo_px=max((HALOS_PX[layer.name] for layer in layers), default=0),
    )
