"""The features of a block's kept cells, computed once and cached."""

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor

from svgpcr.cache import cache_key
from svgpcr.features.extractor import Extractor
from svgpcr.features.spec import CELL_PX
from svgpcr.grid import Box
from svgpcr.slides.prepared import PreparedSlide


@torch.no_grad()
def block_features(
    extractor: Extractor, slide: PreparedSlide, cells: Box, kept: NDArray[np.bool_], view: int = 0
) -> Tensor:
    """(cell, feature) as float16 on the CPU, for the `kept` (row, column) cells, row by row."""
    key = cache_key("features", slide.key, cells, np.packbits(kept).tobytes(), view)
    if stored := extractor.cache.get(key):
        return safetensors.torch.load(stored)["features"]
    needed = cells.trimmed(kept)
    slide.expect(extractor.engine.reads(slide, needed, CELL_PX))
    features = extractor.engine.sparse(slide, needed, kept[needed.within(cells)], view)
    features = features.to("cpu", torch.float16)
    extractor.cache.put(key, safetensors.torch.save({"features": features}))
    return features
