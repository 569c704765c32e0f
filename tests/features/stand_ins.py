"""Small random networks, built and stored as published ones are."""

import json

import safetensors.torch
import timm
import torch
from timm.layers import SwiGLUPacked

from svgpcr.features.backbones.weights import load_weights

SMALL = {"embed_dim": 48, "depth": 2, "num_heads": 2}
IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
BUILT_LIKE = {
    # The architecture, what config.json states, what only the model card does, and the file.
    "UNI": ("vit_large_patch16_224", SMALL, {"init_values": 1e-5}, "pytorch_model.bin"),
    "H-optimus": ("vit_giant_patch14_reg4_dinov2", SMALL, {"img_size": 224}, "model.safetensors"),
    "Virchow": (
        "vit_huge_patch14_224",
        SMALL | {"init_values": 1e-5, "mlp_ratio": 5.3375, "global_pool": ""},
        {"mlp_layer": SwiGLUPacked, "act_layer": torch.nn.SiLU},
        "model.safetensors",
    ),
}


def stirred(model):
    """Scales and biases start at values that would hide their being dropped."""
    torch.manual_seed(0)
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.data.normal_(0.5, 0.3)
    return model.eval().requires_grad_(False)


def timm_stand_in(folder, architecture, stated=None, unstated=None, file="model.safetensors"):
    """The model as its own library runs it, and its weights as svgpcr reads them."""
    arguments = (stated or {}) | (unstated or {})
    model = stirred(timm.create_model(architecture, num_classes=0, **arguments))
    inputs = IMAGENET | {"input_size": [3, 224, 224]}
    if "dinov2" in architecture:
        inputs |= {"mean": [0.7, 0.58, 0.7], "std": [0.21, 0.23, 0.18]}
    config = {"architecture": architecture, "model_args": stated or {}, "pretrained_cfg": inputs}
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    save = torch.save if file.endswith(".bin") else safetensors.torch.save_file
    save(model.state_dict(), folder / file)
    return model, load_weights("stand-in", str(folder))
