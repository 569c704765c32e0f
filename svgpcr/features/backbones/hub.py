"""Finding a backbone's files, in a folder or on the Hugging Face hub."""

from pathlib import Path

from svgpcr.errors import WeightsError

CONFIG = "config.json"
PREPROCESSOR = "preprocessor_config.json"
WEIGHTS = "model.safetensors", "pytorch_model.bin"
"""In order of preference."""


def find_weights(name: str, folder: str | None = None) -> Path:
    """The folder with the backbone's files: in `folder` if that is given, or in the hub's cache."""
    if folder is None:
        return _cached(name) or _downloaded(name)
    places = Path(folder, name), Path(folder, Path(name).name), Path(folder)
    for place in places:
        if weights_file(place):
            return place
    raise WeightsError(
        f"{folder} does not hold the weights of {name}. Download {CONFIG} and {WEIGHTS[0]} from "
        f"huggingface.co/{name} into {places[1]}."
    )


def weights_file(folder: Path) -> Path | None:
    """None unless `folder` holds a whole network."""
    found = [folder / file for file in WEIGHTS if (folder / file).is_file()]
    return found[0] if found and (folder / CONFIG).is_file() else None


def _cached(name: str) -> Path | None:
    import huggingface_hub as hub

    try:
        config = hub.try_to_load_from_cache(name, CONFIG)
    except ValueError:  # It is no name of a repository, as the download will say.
        return None
    if not isinstance(config, str) or not weights_file(folder := Path(config).parent):
        return None
    return None if _lacks_preprocessor(folder) else folder


def _lacks_preprocessor(folder: Path) -> bool:
    """timm has a network's colour statistics in its configuration, and transformers apart."""
    is_timm = b'"architecture"' in (folder / CONFIG).read_bytes()
    return not is_timm and not (folder / PREPROCESSOR).is_file()


def _downloaded(name: str) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.errors import GatedRepoError

    try:
        # With no network this fails at once, where a download would retry for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(name, CONFIG))
        config = Path(hub.hf_hub_download(name, CONFIG))
        if _lacks_preprocessor(config.parent) and hub.file_exists(name, PREPROCESSOR):
            hub.hf_hub_download(name, PREPROCESSOR)
        hub.hf_hub_download(name, WEIGHTS[0] if hub.file_exists(name, WEIGHTS[0]) else WEIGHTS[1])
    except GatedRepoError as error:
        raise WeightsError(
            f"{name} is gated. Ask for access at huggingface.co/{name}, then log in with "
            "`hf auth login` or set HF_TOKEN."
        ) from error
    except Exception as error:  # The hub, its HTTP client and the system each have their own.
        raise WeightsError(
            f"The weights of {name} are not on this machine, and huggingface.co did not give them "
            f"({type(error).__name__}). Check the name and the network, or put its "
            f"{CONFIG} and {WEIGHTS[0]} in a folder and pass --weights."
        ) from error
    return config.parent
