"""The default recipe's transformer, run from its weights alone.

Importing timm, and torch's compiler with it, would take a quarter of a short job.
"""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from svgpcr.features.backbones.weights import Weights

ARCHITECTURE, WIDTH, DEPTH, HEADS, PATCH_PX, SIDE_TOKENS = (
    "vit_small_patch16_224",
    384,
    12,
    6,
    16,
    14,
)
BLOCK = {
    "norm1": (WIDTH,),
    "attn.qkv": (3 * WIDTH, WIDTH),
    "attn.proj": (WIDTH, WIDTH),
    "norm2": (WIDTH,),
    "mlp.fc1": (4 * WIDTH, WIDTH),
    "mlp.fc2": (WIDTH, 4 * WIDTH),
}
LAYERS = {"patch_embed.proj": (WIDTH, 3, PATCH_PX, PATCH_PX), "norm": (WIDTH,)} | {
    f"blocks.{index}.{name}": shape for index in range(DEPTH) for name, shape in BLOCK.items()
}
SHAPES = (
    {"cls_token": (1, 1, WIDTH), "pos_embed": (1, 1 + SIDE_TOKENS**2, WIDTH)}
    | {f"{name}.weight": shape for name, shape in LAYERS.items()}
    | {f"{name}.bias": shape[:1] for name, shape in LAYERS.items()}
)


def is_plain_vit(weights: Weights) -> bool:
    """Whether it is just this network, with no argument of its own."""
    shapes = {name: tuple(tensor.shape) for name, tensor in weights.tensors.items()}
    is_as_named = weights.architecture == ARCHITECTURE and not weights.config.get("model_args")
    return weights.is_timm and is_as_named and shapes == SHAPES


def plain_vit_tokens(
    weights: Weights, blocks: list[int], dtype: torch.dtype, device: torch.device
) -> Callable[[Tensor], Sequence[Tensor]]:
    """From images to the normalised patch tokens after each of `blocks`, as timm gives them."""
    tensors = {name: tensor.to(device, dtype) for name, tensor in weights.tensors.items()}

    def pair(name: str) -> tuple[Tensor, Tensor]:
        return tensors[f"{name}.weight"], tensors[f"{name}.bias"]

    def normalised(tokens: Tensor, name: str) -> Tensor:
        return F.layer_norm(tokens, [WIDTH], *pair(name), eps=1e-6)

    def embedded(patches: Tensor) -> Tensor:
        first, places = tensors["pos_embed"].split([1, SIDE_TOKENS**2], dim=1)
        places = places.mT.unflatten(2, (SIDE_TOKENS, SIDE_TOKENS)).float()
        places = F.interpolate(places, patches.shape[2:], mode="bicubic", antialias=True)
        first = (first + tensors["cls_token"]).expand(len(patches), -1, -1)
        return torch.cat([first, (patches + places.to(dtype)).flatten(2).mT], dim=1)

    def attended(tokens: Tensor, name: str) -> Tensor:
        heads = F.linear(tokens, *pair(f"{name}.qkv")).unflatten(2, (3, HEADS, -1))
        query, key, value = heads.permute(2, 0, 3, 1, 4)
        if device.type == "cpu" and dtype == torch.bfloat16:  # The fused kernel is slower there.
            mixed = ((query * query.shape[-1] ** -0.5) @ key.mT).softmax(dim=-1) @ value
        else:
            mixed = F.scaled_dot_product_attention(query, key, value)
        return F.linear(mixed.transpose(1, 2).flatten(2), *pair(f"{name}.proj"))

    def run(images: Tensor) -> list[Tensor]:
        patches = F.conv2d(images, *pair("patch_embed.proj"), stride=PATCH_PX)
        tokens, found = embedded(patches), []
        for index in range(max(blocks) + 1):
            block = f"blocks.{index}"
            tokens = tokens + attended(normalised(tokens, f"{block}.norm1"), f"{block}.attn")
            hidden = F.linear(normalised(tokens, f"{block}.norm2"), *pair(f"{block}.mlp.fc1"))
            tokens = tokens + F.linear(F.gelu(hidden), *pair(f"{block}.mlp.fc2"))
            if index in blocks:
                found.append(normalised(tokens[:, 1:], "norm").mT.unflatten(2, patches.shape[2:]))
        return found

    return run
