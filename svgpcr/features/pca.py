"""From a backbone's many features to the few that a classifier works on."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from svgpcr.features.spec import FeatureSpec

COMPONENTS = 128
HUE = torch.tensor([[1.0, 0.0], [-1.0, -1.0], [0.0, 1.0]])
"""From log RGB to the first two components: red and blue, each against green. They are there to
tell ink from stain, and are far too small beside the others to sway a classifier."""
FITTED_ROWS = 12_000
DEVIATION_FLOOR = 0.1
"""As a share of the median deviation. A feature that is still in training may stir later."""


@dataclass(frozen=True)
class Projection:
    """The hue, and the leading principal components of the standardised features.

    It is linear, so the shared engine applies it before pooling, to a tenth of the channels.
    """

    matrix: Tensor
    """(feature, component), in bfloat16, so that every precision multiplies by the same numbers."""
    shift: Tensor
    """(component,)."""

    def __call__(self, features: Tensor) -> Tensor:
        matrix, parts = self.matrix.float(), features.split(8192)
        return torch.cat([torch.addmm(self.shift, part.to(matrix), matrix) for part in parts])

    def to(self, device: torch.device) -> "Projection":
        return Projection(self.matrix.to(device), self.shift.to(device))


def fit_projection(features: Tensor, changes: Tensor, spec: FeatureSpec) -> Projection:
    """`changes` (cell, feature) are what turning or flipping the image does to some cells.

    Tissue has no up or down, yet half of a network's variance is orientation. So each direction
    is shrunk by how far it changes. Every layer counts the same, however many channels it has.
    """
    rows = features[:: len(features) // FITTED_ROWS + 1, len(HUE) :].float()
    layers = rows.split(spec.widths[1:] if spec.widths else rows.shape[1], dim=1)
    mean_width = rows.shape[1] / len(layers)
    scale = torch.cat([_deviation(each) * (each.shape[1] / mean_width) ** 0.5 for each in layers])
    mean = rows.mean(dim=0)
    standard, noise = (rows - mean) / scale, changes[:, len(HUE) :].float() / scale
    metric = torch.eye(len(scale)) + noise.T @ noise / max(len(noise), 1)
    axes = _leading_axes(standard.T @ standard, metric)[:, : COMPONENTS - 2]
    matrix = (axes / scale[:, None]).bfloat16()
    return Projection(
        torch.block_diag(HUE.bfloat16(), matrix),
        torch.cat([torch.zeros(2), -mean @ matrix.float()]),
    )


def _leading_axes(scatter: Tensor, metric: Tensor) -> Tensor:
    """(feature, axis): the directions of unit length under `metric`, by falling `scatter`."""
    factor = torch.linalg.cholesky(metric.double()).float()
    whiten = partial(torch.linalg.solve_triangular, factor, upper=False)
    axes = torch.linalg.eigh(whiten(whiten(scatter).T)).eigenvectors.flip(1)
    solved: Tensor = torch.linalg.solve_triangular(factor.T, axes, upper=True)
    return solved


def _deviation(rows: Tensor) -> Tensor:
    deviation = rows.std(dim=0, correction=0)
    return deviation.clamp(min=DEVIATION_FLOOR * float(deviation.median()) + 1e-6)
