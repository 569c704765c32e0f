"""Any other convolutional network of timm's.

Some of them pool over their whole input, and many see very far, so their tiles are anchored.
"""

from collections.abc import Collection

import torch
from torch import Tensor

from svgpcr.errors import WeightsError
from svgpcr.features.backbones.backbone import Network, cell_sums, without_halo
from svgpcr.features.backbones.libraries import timm_layers
from svgpcr.features.backbones.weights import Weights
from svgpcr.features.spec import Layer
from svgpcr.hardware import float_dtype

HALO_PX = 64
LONGEST_STRIDE_PX = 16
"""Deeper layers know more of ImageNet's objects than of texture."""


class TimmConvNet:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        outputs = timm_layers(weights).feature_info
        self.layers = [
            Layer(each["module"], each["num_chs"], each["reduction"])
            for each in outputs.get_dicts()
            if each["reduction"] <= LONGEST_STRIDE_PX
        ]
        if not self.layers:
            raise WeightsError(f"{weights.architecture} has no fine layers. Use --engine windows.")
        self.usual_layers = [layer.name for layer in self.layers]
        self.is_rectified, self.is_anchored, self.tile_px = False, True, 512

    @staticmethod
    def accepts(weights: Weights) -> bool:
        return True

    def halo_px(self, layers: Collection[str]) -> int:
        return HALO_PX

    def network(self, layers: Collection[str], precision: str, device: torch.device) -> Network:
        dtype = float_dtype(precision)
        model = timm_layers(self._weights, count=len(self.layers))
        model = model.to(device, dtype, memory_format=torch.channels_last)

        def run(tiles: Tensor, cell_px: int) -> dict[str, Tensor]:
            means = {}
            outputs = model(self._weights.normalised(tiles).to(dtype))
            for layer, maps in zip(self.layers, outputs, strict=True):
                if layer.name in layers:
                    per_cell = max(1, cell_px // layer.stride_px)
                    core = without_halo(maps, tiles, HALO_PX, layer.stride_px)
                    means[layer.name] = (cell_sums(core, per_cell) / per_cell**2).to(dtype)
            return means

        return run
