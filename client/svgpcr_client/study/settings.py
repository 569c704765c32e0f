"""Writing the settings files that a folder on the server is read by."""

import io
from collections.abc import Mapping

import yaml
from PIL import ImageColor

from svgpcr.annotations.layers import FILL_OPACITY
from svgpcr.study.config import StudyConfig
from svgpcr.study.settings import CONFIG_NAMES
from svgpcr_client.places import files_of
from svgpcr_client.rest.server import Record, Server
from svgpcr_client.results.storage import ensure_item, upload


def upload_settings(server: Server, folder: Record, config: StudyConfig) -> None:
    """As svgpcr.yaml, less what only mask images need."""
    settings = {
        "classes": {r.name: _filled({"merge": r.merge, "color": r.color}) for r in config.classes},
        "aliases": dict(config.aliases),
    }
    plain = ("ignore", "undrawn", "experts", "roster", "importers", "model")
    given = _filled(settings | {name: getattr(config, name) for name in plain})
    _upload_yaml(server, folder, CONFIG_NAMES[0], given)


def offer_classes(server: Server, folder: Record, colors: Mapping[str, str]) -> None:
    """Adds these to the styles that HistomicsUI offers for drawing on the folder's slides."""
    groups = [
        {"id": name, "lineColor": color, "fillColor": fill_color(color), "lineWidth": 2}
        for name, color in colors.items()
    ]
    offer = {"defaultGroup": groups[0]["id"], "groups": groups}
    settings = {"inherit": True, "annotationGroups": offer}
    _upload_yaml(server, folder, ".histomicsui_config.yaml", settings)


def fill_color(color: str) -> str:
    return "rgba({},{},{},{})".format(*ImageColor.getrgb(color)[:3], FILL_OPACITY)


def _filled(settings: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in settings.items() if value}


def _upload_yaml(server: Server, folder: Record, name: str, content: Mapping[str, object]) -> None:
    item = ensure_item(server, folder, name)
    earlier = files_of(server, item)
    text = yaml.safe_dump(content, allow_unicode=True, sort_keys=False) if content else "# svgpcr\n"
    new = upload(server, item, name, io.BytesIO(text.encode()))
    for file in earlier:
        if file["_id"] != new["_id"]:
            server.delete(f"file/{file['_id']}")
