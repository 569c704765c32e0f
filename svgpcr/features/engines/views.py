"""The eight views of an image: flipped and rotated. View 0 is the image itself."""

import torch
from torch import Tensor


def to_view(image: Tensor, view: int) -> Tensor:
    """`image` is (row, column, ...)."""
    return _flipped(image.transpose(0, 1) if view & 4 else image, view)


def from_view(image: Tensor, view: int) -> Tensor:
    return _flipped(image, view).transpose(0, 1) if view & 4 else _flipped(image, view)


def _flipped(image: Tensor, view: int) -> Tensor:
    axes = [axis for axis in (0, 1) if view >> axis & 1]
    return torch.flip(image, axes) if axes else image
