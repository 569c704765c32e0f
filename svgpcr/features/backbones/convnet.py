"""Any other convolutional network of timm's.

Some of them pool over their whole input, and many see very far, so their tiles are anchored.
"""

from collections.abc import Collection

import torch
import torch.nn.functional as F
from torch import Tensor

from svgpcr.features.backbones.backbone import Network, cell_sums, without_halo
from svgpcr.features.backbones.libraries import timm_layers
from svgpcr.features.backbones.weights import Weights
from svgpcr.features.spec import Layer
from svgpcr.hardware import float_dtype

HALO_PX = 64
STRIDES_PX = 1, 2, 4, 8, 16
"""Deeper layers know more of ImageNet's objects than of texture."""
SIDE_STEP_PX = 32
"""Tiles are padded to a multiple of this, as some networks add a coarser stage to a finer one."""


class TimmConvNet:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        outputs = timm_layers(weights, STRIDES_PX, SIDE_STEP_PX).feature_info
        self.layers = [
            Layer(each["module"], each["num_chs"], each["reduction"])
            for each in outputs.get_dicts()
        ]
        self.usual_layers = [layer.name for layer in self.layers]
        self.is_rectified, self.is_anchored, self.tile_px = False, True, 512

    @staticmethod
    def accepts(weights: Weights) -> bool:
        return True

    def halo_px(self, layers: Collection[str]) -> int:
        return HALO_PX

    def network(self, layers: Collection[str], precision: str, device: torch.device) -> Network:
        dtype = float_dtype(precision)
        model = timm_layers(self._weights, STRIDES_PX, SIDE_STEP_PX)
        model = model.to(device, dtype, memory_format=torch.channels_last)
        channel_axis = 3 if getattr(model, "output_fmt", None) == "NHWC" else 1

        def run(tiles: Tensor, cell_px: int) -> dict[str, Tensor]:
            means = {}
            below, after = (-side % SIDE_STEP_PX for side in tiles.shape[1:3])
            images = F.pad(self._weights.normalised(tiles), (0, after, 0, below), "replicate")
            outputs = model(images.to(dtype))
            for layer, maps in zip(self.layers, outputs, strict=True):
                if layer.name in layers:
                    per_cell = max(1, cell_px // layer.stride_px)
                    planes = maps.movedim(channel_axis, 1)
                    core = without_halo(planes, tiles, HALO_PX, layer.stride_px)
                    means[layer.name] = (cell_sums(core, per_cell) / per_cell**2).to(dtype)
            return means

        return run
