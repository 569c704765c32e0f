"""HistomicsTK's Macenko normalisation, run at the device's speed through a colour table."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from svgpcr.errors import OptionError
from svgpcr.slides.stain import Normaliser

LEVELS = 52
"""Every fifth grey level of each colour."""


def macenko(stained: NDArray[np.uint8], trust: float, device: torch.device) -> Normaliser:
    """Swaps the stains found in `stained` (pixel, RGB) for HistomicsTK's standard H&E."""
    try:
        from histomicstk.preprocessing.color_deconvolution import stain_unmixing_routine
        from histomicstk.preprocessing.color_normalization import deconvolution_based_normalization
    except ImportError as error:
        raise OptionError(
            "Macenko normalisation needs HistomicsTK. Install svgpcr's `macenko` extra, then run "
            "`pip install --no-deps histomicstk==1.4.0`; or use --stain reinhard."
        ) from error
    levels = np.linspace(0, 255, LEVELS).astype(np.uint8)
    colors = np.stack(np.meshgrid(levels, levels, levels, indexing="ij"), axis=-1)
    stains = stain_unmixing_routine(stained[None], stain_unmixing_method="macenko_pca")
    if not np.isfinite(stains).all():  # One flat colour has no two stains to find.
        return lambda rgb: rgb
    mapped = deconvolution_based_normalization(colors.reshape(1, -1, 3), W_source=stains)
    blend = trust * mapped.reshape(colors.shape) + (1 - trust) * colors
    # grid_sample reads a point as (last axis, middle, first), so the table is stored blue first.
    table = torch.tensor(blend, dtype=torch.float32, device=device).permute(3, 2, 1, 0)[None]

    def normalise(rgb: Tensor) -> Tensor:
        points = rgb.reshape(1, 1, 1, -1, 3) / 127.5 - 1
        return F.grid_sample(table, points, align_corners=True).reshape(3, -1).T.reshape(rgb.shape)

    return normalise
