"""Writing a study's svgpcr.yaml on the server."""

from collections.abc import Mapping

import yaml

from svgpcr.study.config import StudyConfig
from svgpcr.study.settings import CONFIG_NAMES
from svgpcr_client.rest.items import ensure_item, replace_content
from svgpcr_client.rest.server import Record, Server


def upload_settings(server: Server, folder: Record, config: StudyConfig) -> None:
    """As svgpcr.yaml, less what only mask images need."""
    settings = {
        "classes": {r.name: _filled({"merge": r.merge, "color": r.color}) for r in config.classes},
        "aliases": dict(config.aliases),
    }
    plain = ("ignore", "undrawn", "experts", "roster", "importers", "model")
    given = _filled(settings | {name: getattr(config, name) for name in plain})
    text = yaml.safe_dump(given, allow_unicode=True, sort_keys=False) if given else "# svgpcr\n"
    item = ensure_item(server, folder, CONFIG_NAMES[0])
    replace_content(server, item, CONFIG_NAMES[0], text.encode())


def _filled(settings: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in settings.items() if value}
