"""Finding a backbone's pretrained weights. There is no falling back to random ones."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from svgpcr.errors import WeightsError

FILES = ("config.json", "model.safetensors")


@dataclass(frozen=True)
class Weights:
    config: Mapping[str, Any]
    """timm's config.json."""
    tensors: Mapping[str, Tensor]

    @property
    def mean(self) -> Tensor:
        """What the network expects to have been taken from RGB of 0 to 255."""
        return 255 * torch.tensor(self.config["pretrained_cfg"]["mean"])

    @property
    def deviation(self) -> Tensor:
        return 255 * torch.tensor(self.config["pretrained_cfg"]["std"])

    @property
    def hash(self) -> str:
        digest = hashlib.sha256()
        for name, tensor in sorted(self.tensors.items()):
            digest.update(name.encode())
            digest.update(tensor.float().numpy().data)
        return digest.hexdigest()


def find_weights(name: str, folder: str | None = None) -> Path:
    """The folder with the backbone's files: the one given, or one in the hub's cache."""
    if folder is not None:
        return Path(folder)
    import huggingface_hub as hub

    try:
        cached = [hub.try_to_load_from_cache(name, file) for file in FILES]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        # With no network this fails at once, where a download would retry for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(name, FILES[0]))
        downloaded = [hub.hf_hub_download(name, file) for file in FILES]
        return Path(downloaded[0]).parent
    except Exception as error:  # The hub, its HTTP client and the system each have their own.
        raise WeightsError(
            f"The weights of {name} are not on this machine, and huggingface.co did not give them "
            f"({type(error).__name__}). Check the name and the network, or put its "
            f"{' and '.join(FILES)} in a folder and pass --weights."
        ) from error


def load_weights(name: str, folder: str | None) -> Weights:
    """All but the classifier, which for VGG16 is nine tenths of the file."""
    found = find_weights(name, folder)
    try:
        config = json.loads((found / FILES[0]).read_bytes())
        unused = ("pre_logits.", "head.") if config["architecture"].startswith("vgg") else ()
        with safe_open(found / FILES[1], "pt") as file:
            used = [key for key in list(file.keys()) if not key.startswith(unused)]
            return Weights(config, {key: file.get_tensor(key) for key in used})
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise WeightsError(
            f"{found} does not hold a timm model's {' and '.join(FILES)} ({error!r}). "
            f"Download both from huggingface.co/{name}."
        ) from error
