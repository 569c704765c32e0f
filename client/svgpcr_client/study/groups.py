"""The groups that HistomicsUI offers for drawing, and the class of a shape saved with none.

HistomicsUI saves a shape of the default style with no group, also where `defaultGroup` names it.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import yaml
from PIL import ImageColor

from svgpcr.annotations.layers import FILL_OPACITY
from svgpcr.annotations.text import folded, hex_color, tidy
from svgpcr_client.conventions.study import VIEWER_CONFIG
from svgpcr_client.rest.items import content_of, ensure_item, files_of, items_in, replace_content
from svgpcr_client.rest.server import Record, Server

NO_GROUP, NO_GROUP_COLOR = "default", "#000000"
"""HistomicsUI's own default style."""
FORMER_DEFAULT = "formerDefaultGroup"
"""Our note of a class that was a folder's default while people drew there."""
HEADING = "# The classes on offer for drawing. svgpcr adds to this file.\n"


@dataclass(frozen=True)
class OfferedGroups:
    colors: Mapping[str, str | None]
    default: str
    former_default: str

    @classmethod
    def in_folder(cls, server: Server, folder_id: str) -> "OfferedGroups":
        """As the viewer sees them, with what the folder inherits."""
        config = server.get(f"folder/{folder_id}/yaml_config/{VIEWER_CONFIG}")
        offer = _offer_in(config)
        groups = [group for group in offer.get("groups") or () if isinstance(group, dict)]
        colors = {tidy(one.get("id")): hex_color(tidy(one.get("lineColor"))) for one in groups}
        default = tidy(offer.get("defaultGroup"))
        return cls(
            {name: color for name, color in colors.items() if name not in ("", NO_GROUP)},
            "" if default == NO_GROUP else default,
            tidy(offer.get(FORMER_DEFAULT)),
        )

    def fill_in(self, body: Record, declared: Iterable[str]) -> Counter[str]:
        """Gives a document's ungrouped shapes the group that they were drawn with, and counts them.

        A label or a document that is named after a class already says which is meant.
        """
        classes, filled = set(map(folded, (*self.colors, *declared))), Counter[str]()
        for element in body.get("elements") or ():
            names = (element.get("label") or {}).get("value"), body.get("name")
            if element.get("group") or classes & {folded(tidy(name)) for name in names}:
                continue
            if group := self._drawn_with(hex_color(tidy(element.get("lineColor")))):
                element["group"] = group
                filled[group] += 1
        return filled

    def _drawn_with(self, color: str | None) -> str:
        """The default may have been another class at the time, which the colour then shows."""
        if not (self.default or self.former_default):
            return ""
        if color == NO_GROUP_COLOR:
            return self.default
        same_color = [name for name, own in self.colors.items() if color and own == color]
        return same_color[0] if len(same_color) == 1 else self.default or self.former_default


def offer_classes(
    server: Server, folder: Record, colors: Mapping[str, str], no_default: bool = False
) -> None:
    """Adds these to the groups on offer on the folder's slides. A lab's own file is left alone.

    With `no_default`, no class is the default style there, so that each is saved by its name.
    """
    items = [item for item in items_in(server, folder) if item["name"] == VIEWER_CONFIG]
    files = files_of(server, items[0]) if items else []
    text = content_of(server, files[0]).decode(errors="replace") if files else HEADING
    if not text.startswith((HEADING, "inherit: true\n")):  # The second is how 0.1 began it.
        return
    config = yaml.safe_load(text) or {}
    offer = _offer_in(config)
    there = {folded(tidy(group.get("id"))) for group in offer.setdefault("groups", [])}
    offer["groups"] += [
        {"id": name, "lineColor": color, "fillColor": fill_color(color), "lineWidth": 2}
        for name, color in colors.items()
        if folded(name) not in there
    ]
    if no_default:
        if offer.get("defaultGroup", NO_GROUP) != NO_GROUP:
            offer[FORMER_DEFAULT] = offer["defaultGroup"]
        offer["defaultGroup"] = NO_GROUP
    config.pop("inherit", None)
    config |= {"__inherit__": True, "annotationGroups": offer}
    if (new := HEADING + yaml.safe_dump(config, allow_unicode=True, sort_keys=False)) != text:
        item = ensure_item(server, folder, VIEWER_CONFIG)
        replace_content(server, item, VIEWER_CONFIG, new.encode())


def fill_color(color: str) -> str:
    return "rgba({},{},{},{})".format(*ImageColor.getrgb(color)[:3], FILL_OPACITY)


def _offer_in(config: Any) -> Record:
    offer = config.get("annotationGroups") if isinstance(config, dict) else None
    return offer if isinstance(offer, dict) else {}
