"""A backbone's pretrained weights and settings. There is no falling back to random ones."""

import hashlib
import json
import pickle
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from svgpcr.errors import WeightsError
from svgpcr.features.backbones.hub import CONFIG, PREPROCESSOR, find_weights, weights_file

TRANSFORMERS_TYPES = "vit", "dinov2", "dinov2_with_registers"


@dataclass(frozen=True, eq=False)
class Weights:
    folder: Path
    config: Mapping[str, Any]
    """config.json, as timm or transformers writes it."""
    architecture: str
    input_size: Sequence[int]
    """(RGB, row, column), in training."""
    mean: Tensor
    """What the network expects to have been taken from RGB of 0 to 255."""
    deviation: Tensor
    tensors: Mapping[str, Tensor]

    def __getitem__(self, name: str) -> Tensor:
        if name not in self.tensors:
            raise WeightsError(
                f"The weights in {self.folder} do not fit {self.architecture} ({name} is missing). "
                f"Check that they belong with {CONFIG}."
            )
        return self.tensors[name].float()

    @property
    def is_timm(self) -> bool:
        return "architecture" in self.config

    def normalised(self, images: Tensor) -> Tensor:
        """(image, RGB, row, column) as the network expects, from (image, row, column, RGB)."""
        mean, deviation = self.mean.to(images.device), self.deviation.to(images.device)
        return ((images - mean) / deviation).permute(0, 3, 1, 2)

    @cached_property
    def implied_arguments(self) -> dict[str, Any]:
        """What a transformer's weights show of its build, beyond what config.json says.

        Pathology models are published with a line of code that passes these to timm.
        """
        if not self.architecture.startswith("vit_"):
            return {}
        scale, (widen, narrow) = "blocks.0.ls1.gamma", (f"blocks.0.mlp.fc{n}.weight" for n in "12")

        def shown(tensors: Mapping[str, Tensor]) -> set[str]:
            is_packed = narrow in tensors and len(tensors.get(widen, ())) > tensors[narrow].shape[1]
            found = {"layer_scale": scale in tensors, "packed_swiglu": is_packed}
            return {name for name, is_there in found.items() if is_there}

        if not (traits := shown(self.tensors)):
            return {}
        import timm
        from timm.layers.mlp import SwiGLUPacked

        with torch.device("meta"), suppress(RuntimeError, TypeError):
            stated = timm.create_model(self.architecture, **self.config.get("model_args", {}))
            traits -= shown(stated.state_dict())
        arguments: dict[str, dict[str, Any]] = {
            "layer_scale": {"init_values": 1e-5},
            "packed_swiglu": {"mlp_layer": SwiGLUPacked, "act_layer": torch.nn.SiLU},
        }
        return {name: value for trait in traits for name, value in arguments[trait].items()}

    @cached_property
    def hash(self) -> str:
        """Covers the implied arguments, since the same weights give other features without them."""
        digest = hashlib.sha256("".join(sorted(self.implied_arguments)).encode())
        for name, tensor in sorted(self.tensors.items()):
            digest.update(name.encode())
            digest.update(tensor.float().contiguous().numpy().data)
        return digest.hexdigest()


def load_weights(name: str, folder: str | None) -> Weights:
    """Read once in a process, unless the files change."""
    found = find_weights(name, folder)
    file = weights_file(found)
    assert file is not None
    # A file that is replaced within one tick of the clock has the same time, but another inode.
    statuses = file.stat(), (found / CONFIG).stat()
    return _read(file, tuple((each.st_ino, each.st_ctime_ns) for each in statuses))


def name_in(folder: str | None) -> str | None:
    """The name of the network whose files lie in `folder` itself, if any do."""
    if folder is None or not weights_file(Path(folder)):
        return None
    weights = load_weights("", folder)
    if not weights.is_timm:
        return Path(folder).resolve().name
    tag = weights.config["pretrained_cfg"].get("tag")
    return f"timm/{weights.architecture}" + (f".{tag}" if tag else "")


@lru_cache(maxsize=4)
def _read(file: Path, _version: Hashable) -> Weights:
    folder = file.parent
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        if "architecture" in config:
            architecture, inputs = config["architecture"], config["pretrained_cfg"]
            size, mean, deviation = inputs["input_size"], inputs["mean"], inputs["std"]
        else:
            architecture, size = config["model_type"], (3, *[config.get("image_size")] * 2)
            if architecture not in TRANSFORMERS_TYPES:
                raise WeightsError(
                    f"{folder} holds a {architecture} model for transformers, of which only "
                    f"{', '.join(TRANSFORMERS_TYPES)} can be used. Choose its timm version."
                )
            mean, deviation = _stated_colors(folder / PREPROCESSOR)
        # VGG's dense layers go unused, and are nine tenths of its file.
        tensors = _tensors(file, ("pre_logits.", "head.") if architecture[:3] == "vgg" else ())
        statistics = 255 * torch.tensor([mean, deviation])
    except json.JSONDecodeError as error:
        raise WeightsError(f"A JSON file in {folder} has a mistake ({error}). Mend it.") from error
    except (
        AttributeError,
        EOFError,
        KeyError,
        OSError,
        RuntimeError,
        SafetensorError,
        TypeError,
        ValueError,
        pickle.UnpicklingError,
    ) as error:
        raise WeightsError(
            f"{folder} does not hold a timm or transformers model's {CONFIG} and {file.name} "
            f"({type(error).__name__}). Download both again."
        ) from error
    return Weights(folder, config, architecture, size, statistics[0], statistics[1], tensors)


def _stated_colors(file: Path) -> tuple[Sequence[float], Sequence[float]]:
    """They are never guessed: a model's hash of the weights would not show a wrong guess."""
    try:
        stated = json.loads(file.read_bytes())
        return stated["image_mean"], stated["image_std"]
    except (FileNotFoundError, KeyError) as error:
        raise WeightsError(
            f'{file.parent} lacks {file.name}, with the network\'s "image_mean" and "image_std". '
            "Download it too, or write it from the model's page."
        ) from error


def _tensors(file: Path, unused: tuple[str, ...]) -> dict[str, Tensor]:
    if file.suffix == ".bin":
        stored = torch.load(file, map_location="cpu", weights_only=True)
        return {name: each.detach() for name, each in stored.items() if not name.startswith(unused)}
    with safe_open(file, "pt") as opened:
        used = [name for name in list(opened.keys()) if not name.startswith(unused)]
        return {name: opened.get_tensor(name) for name in used}
