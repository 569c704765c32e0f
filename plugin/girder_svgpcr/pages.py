"""Adding our scripts and styles to Girder's pages."""

import logging
from pathlib import Path
from typing import Any

from girder import constants, plugin

WEB = Path(__file__).parent / "web"


def add_button(info: dict[str, Any]) -> str | None:
    """Returns what keeps the pages from loading it, if anything does."""
    if not hasattr(plugin, "registerPluginStaticContent"):
        return copy_web_files()
    styles, scripts = ([path.name for path in _files(suffix)] for suffix in (".css", ".js"))
    plugin.registerPluginStaticContent("svgpcr", styles, scripts, WEB, info["serverRoot"])
    return None


def copy_web_files() -> str | None:
    """Puts our files where Girder 3's pages look for a plugin's, which spares a `girder build`."""
    built = Path(constants.STATIC_ROOT_DIR, "built", "plugins", "svgpcr")
    try:
        built.mkdir(parents=True, exist_ok=True)
        for suffix in (".css", ".js"):
            copy, joined = (
                built / f"plugin.min{suffix}",
                b"".join(map(Path.read_bytes, _files(suffix))),
            )
            if not (copy.exists() and copy.read_bytes() == joined):
                copy.write_bytes(joined)
    except OSError as error:
        problem = f"Its files cannot be copied ({error}). Let Girder's user write to {built}."
        logging.getLogger("girder").error("There is no Run SVGPCR button. %s", problem)
        return problem
    return None


def _files(suffix: str) -> list[Path]:
    return sorted(WEB.glob(f"*{suffix}"))
