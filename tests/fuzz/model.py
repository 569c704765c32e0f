"""The model file. One that opens must also classify.

The checksum would stop every changed file at the door, so an input that starts with `[` is instead
a format, a description and the shapes of tensors, from which a rightly signed file is made.
"""

import json
import math

import numpy as np
import safetensors.torch
import torch
from PIL import ImageColor

from svgpcr.model.interface import TrainingSet
from svgpcr.model.methods import fit, restore
from svgpcr.model.votes import Votes
from svgpcr.trained import formats
from svgpcr.trained.model import model_from_bytes

CPU = torch.device("cpu")
MATRIX = [[[0.9, 0.2], [0.1, 0.8]]]
BACKBONE = {
    "name": "timm/vgg16.tv_in1k",
    "weights_hash": "0",
    "poolings": [{"layers": ["conv1_1"], "window_cells": 3}],
    "square_root": True,
}
FEATURES = {
    "recipe": "fine",
    "engine": "shared",
    "mpp": 0.5,
    "stain": "reinhard",
    "stain_reference": {"mean": [8.6, -0.1, 0.03], "deviation": [0.5, 0.1, 0.02]},
}
GEOMETRY = {
    "downsample": 1,
    "halo_px": 1,
    "anchored_tile_px": None,
    "layers": [{"name": "conv1_1", "width": 64, "stride_px": 1}],
}
FEATURES_BY_FORMAT = {
    1: FEATURES | BACKBONE | {"backbone": BACKBONE["name"]},
    2: FEATURES
    | {"backbones": [BACKBONE | GEOMETRY], "tissue_finder": "glass", "keeps_lumina": False},
}
DESCRIPTION = {
    "classes": ["stroma", "tumor"],
    "colors": {"stroma": "#0072b2", "tumor": "#d55e00"},
    "method": "svgpcr",
    "class_weights": [1, 1],
    "published_totals": None,
    "training_key": "",
    "crowd": {
        "classes": ["stroma", "tumor"],
        "annotators": ["careful-1"],
        "mix": [0.5, 0.5],
        **dict.fromkeys(["reliability", "low", "high", "cells"], MATRIX),
        "regions": [[1, 1]],
        "shared": [0],
        "work": [{"slide": "s", "annotator": 0, "area_mm2": [1, 1], "outlines": [1, 1]}],
        **{name: [] for name in ("experts", "pairs", "curve", "warnings", "examples")},
    },
}
SHAPES = {
    "familiarity.landmarks": [3, 2],
    "familiarity.reach": [2],
    "projection.matrix": [64, 2],
    "projection.shift": [2],
}


def signed(number, description, shapes):
    assert all(math.prod(max(side, 1) for side in shape) < 10_000 for shape in shapes.values())
    tensors = {name: torch.full(shape, 0.1) for name, shape in shapes.items()}
    text = json.dumps(description)
    if number == formats.NEWEST:
        return formats.write(text, tensors)
    record = {"format": number, "written_by": "0.1.1", "description": text}
    record["checksum"] = formats.format1.checksum(b"", record, tensors)
    return safetensors.torch.save(tensors, {"svgpcr": json.dumps(record)})


def parse(content):
    if content[:1] == b"[":
        try:
            content = signed(*json.loads(content))
        except Exception:  # It describes no file.
            return
    model = model_from_bytes(content, "model")
    features = model.projection(torch.ones(4, len(model.projection.matrix)))
    classifier = restore(model.method, model.classifier, CPU)
    assert classifier.probabilities(features).shape == (4, len(model.classes))
    assert model.novelty.distance(features).shape == (4,)
    assert model.reliability.shape == (len(model.annotators), *[len(model.classes)] * 2)
    assert all(ImageColor.getrgb(model.colors[name]) for name in model.classes)
    assert model.features.mpp > 0 and model.features.reach_px >= 0


def seeds():
    items = np.arange(6)
    votes = Votes(items, 0 * items, items % 2, 6, 1, 2)
    features = np.c_[items, items % 2].astype(np.float32)
    data = TrainingSet.of_independent_items(features, votes)
    for method, crowd in (("svgpcr", DESCRIPTION["crowd"]), ("raykar", None)):
        fitted = fit(method, data, seed=0, paper=False, device=CPU, on_step=lambda done: None)
        tensors = fitted.classifier.tensors()
        shapes = SHAPES | {f"classifier.{name}": tensors[name].shape for name in tensors}
        for number, described in FEATURES_BY_FORMAT.items():
            description = DESCRIPTION | {"method": method, "crowd": crowd, "features": described}
            yield signed(number, description, shapes)
            yield json.dumps([number, description, shapes]).encode()
