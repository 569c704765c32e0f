"""Networks as timm and transformers build them. Every weight but the classifier's must be used.

Both libraries are slow to import, so they are imported only for the networks that need them.
"""

from collections.abc import Collection, Iterable
from contextlib import nullcontext, suppress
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


def timm_layers(weights: Weights, strides_px: Collection[int], side_step_px: int) -> Any:
    """A network that gives its stages with those strides, for sides of any number of steps."""
    timm_model(weights)  # Checks the weights.
    # Such a model has its modules' names flattened, and lacks the stages after its last.
    flat = {name.replace(".", "_"): tensor for name, tensor in weights.tensors.items()}
    with suppress(AssertionError, KeyError, RuntimeError, WeightsError):
        trial = _created(weights, features_only=True).eval().requires_grad_(False)
        trial(torch.zeros(1, 3, 5 * side_step_px, 6 * side_step_px))  # Many take one size only.
        offered = trial.feature_info
        if stages := [at for at in offered.out_indices if offered.reduction(at) in strides_px]:
            model = _created(weights, features_only=True, out_indices=stages)
            model.load_state_dict({key: flat[key.replace(".", "_")] for key in model.state_dict()})
            return model.eval().requires_grad_(False)
    raise WeightsError(f"{weights.architecture} cannot run on tiles. Use --engine windows.")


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
