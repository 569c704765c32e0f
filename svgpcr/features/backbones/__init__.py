"""Pretrained networks. A new family is a file with a `Backbone`, and a line in `FAMILIES`."""

from functools import lru_cache

import torch

from svgpcr.features.backbones.backbone import Backbone, Network
from svgpcr.features.backbones.convnet import TimmConvNet
from svgpcr.features.backbones.resnet import ResNet
from svgpcr.features.backbones.transformer import VisionTransformer
from svgpcr.features.backbones.vgg import Vgg16
from svgpcr.features.backbones.weights import Weights

FAMILIES: tuple[type[Backbone], ...] = (
    Vgg16,
    ResNet,
    VisionTransformer,
    TimmConvNet,
)
"""The first that accepts a set of weights runs them. The last accepts any."""


@lru_cache(maxsize=4)
def backbone_of(weights: Weights) -> Backbone:
    return next(family for family in FAMILIES if family.accepts(weights))(weights)


@lru_cache(maxsize=4)
def network_of(
    weights: Weights, layers: frozenset[str], precision: str, device: torch.device
) -> Network:
    """Built once in a process, and shared by every run that asks for the same."""
    with torch.no_grad():
        return backbone_of(weights).network(layers, precision, device)
