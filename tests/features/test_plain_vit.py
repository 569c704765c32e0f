"""The default transformer without timm gives what timm gives."""

from dataclasses import replace

import torch

from svgpcr.features.backbones.libraries import timm_model
from svgpcr.features.backbones.plain_vit import is_plain_vit, plain_vit_tokens
from svgpcr.features.backbones.weights import load_weights
from svgpcr.features.spec import DINO_VIT_SMALL


@torch.no_grad()
def test_its_tokens_are_timm_s():
    weights, blocks = load_weights(DINO_VIT_SMALL, None), [2, 8]
    assert is_plain_vit(weights)
    ours = plain_vit_tokens(weights, blocks, torch.float32, torch.device("cpu"))
    theirs = timm_model(weights, dynamic_img_size=True)
    for size in (96, 160), (224, 224):
        images = torch.randn(2, 3, *size, generator=torch.Generator().manual_seed(0))
        expected = theirs.forward_intermediates(images, blocks, norm=True, intermediates_only=True)
        torch.testing.assert_close(ours(images), expected, atol=1e-3, rtol=1e-3)


def test_any_other_build_is_left_to_timm():
    weights = load_weights(DINO_VIT_SMALL, None)
    scaled = {**weights.tensors, "blocks.0.ls1.gamma": torch.ones(384)}
    assert not is_plain_vit(replace(weights, tensors=scaled))
    assert not is_plain_vit(
        replace(weights, config={**weights.config, "model_args": {"num_heads": 3}})
    )
