"""The Girder plugin that adds the Run SVGPCR button to HistomicsUI. It needs no torch."""

import filecmp
import logging
import shutil
from pathlib import Path
from typing import Any

from girder import constants, events, plugin
from girder.models.item import Item

from girder_svgpcr.routes import Svgpcr
from girder_svgpcr.stored import remove_pixelmap

WEB = Path(__file__).parent / "web"
STYLE, SCRIPT = "button.css", "button.js"


class SvgpcrPlugin(plugin.GirderPlugin):  # type: ignore[misc]
    DISPLAY_NAME = "SVGPCR"

    def load(self, info: dict[str, Any]) -> None:
        for needed in ("large_image_annotation", "slicer_cli_web"):
            plugin.getPlugin(needed).load(info)
        Item().ensureIndex(("meta.svgpcr.kind", {"sparse": True}))
        info["apiRoot"].svgpcr = Svgpcr()
        events.bind("rest.delete.annotation/:id.after", "svgpcr", remove_pixelmap)
        if hasattr(plugin, "registerPluginStaticContent"):
            plugin.registerPluginStaticContent("svgpcr", [STYLE], [SCRIPT], WEB, info["serverRoot"])
        else:
            copy_web_files()


def copy_web_files() -> None:
    """Puts our files where Girder 3's pages look for a plugin's, which spares a `girder build`."""
    built = Path(constants.STATIC_ROOT_DIR, "built", "plugins", "svgpcr")
    try:
        built.mkdir(parents=True, exist_ok=True)
        for name in (STYLE, SCRIPT):
            copy = built / f"plugin.min{Path(name).suffix}"
            if not (copy.exists() and filecmp.cmp(WEB / name, copy)):
                shutil.copyfile(WEB / name, copy)
    except OSError as error:
        logging.getLogger("girder").error(
            "Cannot add the Run SVGPCR button: %s. Let Girder's user write to %s.", error, built
        )
