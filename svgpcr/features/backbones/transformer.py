"""Vision transformers, from timm or transformers, run densely: a patch token is a layer's value.

A token sees its whole tile, so tiles are anchored.
"""

import math
from collections.abc import Callable, Collection, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from svgpcr.features.backbones.backbone import Network, without_halo
from svgpcr.features.backbones.libraries import timm_model, transformers_model
from svgpcr.features.backbones.plain_vit import is_plain_vit, plain_vit_tokens
from svgpcr.features.backbones.weights import Weights
from svgpcr.features.spec import CELL_PX, Layer
from svgpcr.hardware import float_dtype

TILE_TOKENS, HALO_TOKENS = 16, 2
TIMM_PREFIXES = "vit_", "deit_", "deit3_"

Tokens = Callable[[Tensor], Sequence[Tensor]]
"""From images to some blocks' normalised patch tokens, each (image, channel, row, column)."""


class VisionTransformer:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        if weights.is_timm:
            width, _, self._patch_px, _ = weights.tensors["patch_embed.proj.weight"].shape
            depth = sum(name.endswith(".norm1.weight") for name in weights.tensors)
        else:
            keys = "hidden_size", "patch_size", "num_hidden_layers"
            width, self._patch_px, depth = (weights.config[key] for key in keys)
        # Tiles are resized so that a token covers whole cells: a patch of 14 px stands for 16.
        self._stride_px: int = max(CELL_PX, 2 ** round(math.log2(self._patch_px)))
        self.layers = [Layer(f"block{n}", width, self._stride_px) for n in range(1, depth + 1)]
        self.usual_layers = [f"block{n}" for n in sorted({(depth + 1) // 2, depth})]
        self.is_rectified, self.is_anchored = False, True
        self.tile_px = TILE_TOKENS * self._stride_px

    @staticmethod
    def accepts(weights: Weights) -> bool:
        """Of timm's, those that cut RGB straight into patches, and have the usual blocks."""
        name, patches = weights.architecture, weights.tensors.get("patch_embed.proj.weight")
        takes_rgb = patches is not None and patches.shape[1] == 3
        is_plain = takes_rgb and "blocks.0.norm1.weight" in weights.tensors and "relpos" not in name
        return not weights.is_timm or (name.startswith(TIMM_PREFIXES) and is_plain)

    def halo_px(self, layers: Collection[str]) -> int:
        return HALO_TOKENS * self._stride_px

    def network(self, layers: Collection[str], precision: str, device: torch.device) -> Network:
        blocks = [index for index, layer in enumerate(self.layers) if layer.name in layers]
        dtype, halo_px = float_dtype(precision), self.halo_px(layers)
        build = self._timm_tokens if self._weights.is_timm else self._transformers_tokens
        tokens = build(blocks, dtype, device)

        def run(tiles: Tensor, cell_px: int) -> dict[str, Tensor]:
            images = self._weights.normalised(tiles)
            if self._patch_px != self._stride_px:
                size = [side // self._stride_px * self._patch_px for side in images.shape[2:]]
                images = F.interpolate(images, size, mode="bilinear", antialias=True)
            return {
                self.layers[block].name: without_halo(maps, tiles, halo_px, self._stride_px)
                for block, maps in zip(blocks, tokens(images.to(dtype)), strict=True)
            }

        return run

    def _timm_tokens(self, blocks: list[int], dtype: torch.dtype, device: torch.device) -> Tokens:
        if is_plain_vit(self._weights):
            return plain_vit_tokens(self._weights, blocks, dtype, device)
        model = timm_model(self._weights, dynamic_img_size=True)
        model.prune_intermediate_layers(blocks)
        model.to(device, dtype)
        if device.type == "cpu" and dtype == torch.bfloat16:
            for block in model.blocks:
                block.attn.fused_attn = False  # Torch's fused kernel takes twice as long here.
        return lambda images: model.forward_intermediates(
            images, indices=blocks, norm=True, stop_early=True, intermediates_only=True
        )

    def _transformers_tokens(
        self, blocks: list[int], dtype: torch.dtype, device: torch.device
    ) -> Tokens:
        model = transformers_model(self._weights).to(device, dtype)

        def tokens(images: Tensor) -> list[Tensor]:
            rows, columns = (side // self._patch_px for side in images.shape[2:])
            outputs = model(images, output_hidden_states=True, interpolate_pos_encoding=True)
            # The first state is the embedding. Class and register tokens come before the patches.
            states = (outputs.hidden_states[block + 1][:, -rows * columns :] for block in blocks)
            return [model.layernorm(each).mT.unflatten(2, (rows, columns)) for each in states]

        return tokens
