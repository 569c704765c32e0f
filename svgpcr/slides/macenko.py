"""HistomicsTK's Macenko normalisation, made quick by a colour table."""

import numpy as np
from numpy.typing import NDArray

from svgpcr.errors import OptionError
from svgpcr.slides.slide import Normaliser, Pixels

LEVELS = 52
"""Every fifth grey level of each colour."""


def macenko(stained: NDArray[np.uint8], trust: float) -> Normaliser:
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
        return np.asarray
    mapped = deconvolution_based_normalization(colors.reshape(1, -1, 3), W_source=stains)
    table = trust * mapped.reshape(colors.shape) + (1 - trust) * colors
    # Filled in to every second grey level, the table needs no interpolation for each pixel.
    spread = np.stack([np.interp(np.arange(0.5, 256, 2), levels, one) for one in np.eye(LEVELS)])
    fine = np.einsum("rgbc,ri,gj,bk->ijkc", table, spread, spread, spread, optimize=True)
    entries = fine.round().astype(np.uint8).reshape(-1, 3)

    def normalise(pixels: Pixels) -> Pixels:
        red, green, blue = np.moveaxis(pixels >> 1, -1, 0).astype(np.int32)
        return np.asarray(entries.take(red << 14 | green << 7 | blue, axis=0))

    return normalise
