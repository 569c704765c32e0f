"""The Girder plugin that adds the Run SVGPCR button to HistomicsUI. It needs no torch."""

from typing import Any

from girder import events, plugin
from girder.models.item import Item

from girder_svgpcr import jobs, pages
from girder_svgpcr.guards import guard_annotations
from girder_svgpcr.pages import copy_web_files
from girder_svgpcr.routes import Svgpcr
from girder_svgpcr.stored import remove_pixelmap

__all__ = ["SvgpcrPlugin", "copy_web_files"]


class SvgpcrPlugin(plugin.GirderPlugin):  # type: ignore[misc]
    DISPLAY_NAME = "SVGPCR"

    def load(self, info: dict[str, Any]) -> None:
        for needed in ("large_image_annotation", "slicer_cli_web"):
            plugin.getPlugin(needed).load(info)
        Item().ensureIndex(("meta.svgpcr.kind", {"sparse": True}))
        info["apiRoot"].svgpcr = Svgpcr(guard_annotations(), pages.add_button(info))
        events.bind("rest.delete.annotation/:id.after", "svgpcr", remove_pixelmap)
        events.bind("jobs.status.validTransitions", "svgpcr", jobs.allow_ending)
        events.bind("jobs.job.update.after", "svgpcr", jobs.revoke_tokens)
