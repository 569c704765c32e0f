"""The Engine protocol: from a slide's pixels to features, cell by cell."""

from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from svgpcr.errors import WeightsError
from svgpcr.features.pca import Projection
from svgpcr.grid import Box
from svgpcr.slides.prepared import PreparedSlide


class Engine(Protocol):
    def reads(self, slide: PreparedSlide, cells: Box, step_px: int) -> list[Box]:
        """The model pixels that describing `cells` will read."""

    def dense(
        self, slide: PreparedSlide, cells: Box, step_px: int, projection: Projection
    ) -> Tensor:
        """(row, column, component) for cells of `step_px`; of no meaning off the tissue."""

    def sparse(
        self, slide: PreparedSlide, cells: Box, picks: NDArray[np.bool_], view: int
    ) -> Tensor:
        """(pick, feature) for the `picks` (row, column) among cells of `CELL_PX`, row by row."""


def log_color(rgb: Tensor) -> Tensor:
    """The offset keeps the noise in nearly black pixels from passing for a hue."""
    return (rgb.float() + 10).log_()


def checked(features: Tensor) -> Tensor:
    """Raises unless all `features` are finite. The rest would be mapped as if they were glass."""
    if not features.sum(dtype=torch.float32).isfinite():
        raise WeightsError(
            "The network's outputs are not finite. If it ran in float16, as it does on a GPU, "
            "pass --precision bfloat16. Otherwise its weights are damaged."
        )
    return features
