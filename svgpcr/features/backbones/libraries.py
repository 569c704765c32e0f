"""Networks as timm and transformers build them. Every weight but the classifier's must be used.

Both libraries are slow to import, so they are imported only for the networks that need them.
"""

from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

import torch

from svgpcr.errors import WeightsError
from svgpcr.features.backbones.weights import Weights

TRANSFORMERS_HEADS = "pooler.", "classifier."


def timm_model(weights: Weights, **arguments: Any) -> Any:
    """The network up to its pooled features; for VGG, its last pool averaged, as in the paper."""
    # Random weights take seconds to draw, and these two families can be built without any.
    with torch.device("meta") if weights.architecture[:3] in ("vgg", "vit") else nullcontext():
        model = _created(weights, num_classes=0, **arguments)
    stored = model.state_dict()
    if any(each.is_meta and name not in stored for name, each in model.named_buffers()):
        model = _created(weights, num_classes=0, **arguments)
    if weights.architecture.startswith("vgg"):
        model.pre_logits = torch.nn.Identity()
    try:
        left = model.load_state_dict(weights.tensors, strict=False, assign=True)
    except RuntimeError as error:
        raise _misfit(weights, _one_line(error)) from error
    heads = model.pretrained_cfg.get("classifier") or ()
    prefixes = tuple(f"{name}." for name in ([heads] if isinstance(heads, str) else heads))
    _require_all_used(weights, left.missing_keys, left.unexpected_keys, prefixes)
    return model.eval().requires_grad_(False)


def timm_layers(weights: Weights, count: int | None = None) -> Any:
    """A convolutional network that gives its stages' outputs: all, or the first `count`."""
    if timm_model(weights).pretrained_cfg.get("fixed_input_size"):
        raise WeightsError(
            f"{weights.architecture} takes images of one size only. Use --engine windows."
        )
    stages = {} if count is None else {"out_indices": range(count)}
    model = _created(weights, features_only=True, **stages)
    # Such a model has its modules' names flattened, and lacks the stages after its last.
    flat = {name.replace(".", "_"): tensor for name, tensor in weights.tensors.items()}
    try:
        model.load_state_dict({name: flat[name.replace(".", "_")] for name in model.state_dict()})
    except KeyError as error:
        raise WeightsError(
            f"timm cannot give the layers of {weights.architecture}. Use --engine windows."
        ) from error
    return model.eval().requires_grad_(False)


def transformers_model(weights: Weights) -> Any:
    try:
        from transformers import AutoModel
    except ImportError as error:
        raise WeightsError(
            f"The network in {weights.folder} needs the transformers package. "
            "Install it with: pip install transformers"
        ) from error
    try:
        model, left = AutoModel.from_pretrained(
            weights.folder, output_loading_info=True, trust_remote_code=False, dtype=torch.float32
        )
    except (OSError, RuntimeError, ValueError) as error:
        raise _misfit(weights, _one_line(error)) from error
    _require_all_used(weights, left["missing_keys"], left["unexpected_keys"], TRANSFORMERS_HEADS)
    return model.eval().requires_grad_(False)


def _created(weights: Weights, **arguments: Any) -> Any:
    import timm

    arguments = {**weights.config.get("model_args", {}), **weights.implied_arguments, **arguments}
    size = {"input_size": tuple(weights.input_size)}
    try:
        return timm.create_model(weights.architecture, pretrained_cfg_overlay=size, **arguments)
    except (AssertionError, RuntimeError, TypeError) as error:
        raise _misfit(weights, _one_line(error)) from error


def _require_all_used(
    weights: Weights, missing: Iterable[str], unexpected: Iterable[str], heads: tuple[str, ...]
) -> None:
    for names, fault in (missing, "is missing"), (unexpected, "would go unused"):
        for name in sorted(names):
            if not name.startswith(heads):
                raise _misfit(weights, f"{name} {fault}")


def _misfit(weights: Weights, cause: str) -> WeightsError:
    return WeightsError(
        f"The weights in {weights.folder} do not fit {weights.architecture} ({cause}). Check that "
        'they belong with config.json. A timm model\'s own arguments go there, as "model_args".'
    )


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:200]
