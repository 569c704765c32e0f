"""Which folder is a slide's study, which items are the same slide, and what annotators may have."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .marks import MPP_KEY, Record, as_time

CONFIG_NAMES = ("svgpcr.yaml", "svgpcr.yml")
MPP_RANGE = (0.05, 20.0)
"""These two are the library's, which the plugin cannot import. A test holds them equal."""
VIEWER_CONFIG = ".histomicsui_config.yaml"
HANDED_DOWN = "published"
"""The kind of the item, in an annotator's own folder, that holds the study's published model."""


def is_slide(item: Record) -> bool:
    return "fileId" in (item.get("largeImage") or {})


def is_config(item: Record) -> bool:
    return item["name"].lower() in CONFIG_NAMES


def nearest_study(
    own: Record, parent_of: Callable[[Record], Record | None], has_config: Callable[[Record], bool]
) -> Record:
    """The nearest folder at or above `own` that holds svgpcr.yaml, else `own`.

    `parent_of` gives None for a folder that may not be read, which ends the search.
    """
    folder: Record | None = own
    while folder and not has_config(folder):
        folder = parent_of(folder) if folder["parentCollection"] == "folder" else None
    return folder or own


def copies_by_original(
    slides: Sequence[Record], find_item: Callable[[Any], Record | None]
) -> dict[Any, list[Record]]:
    """The items that show each slide, oldest first, by the id of the item they descend from."""
    source_of = {item["_id"]: item.get("copyOfItem") for item in slides}

    def original(item_id: Any) -> Any:
        """A copy may be of a copy that lies outside the study."""
        while True:
            if item_id not in source_of:
                source_of[item_id] = (find_item(item_id) or {}).get("copyOfItem")
            if (source := source_of[item_id]) is None:
                return item_id
            item_id = source

    copies = defaultdict(list)
    for item in sorted(slides, key=lambda item: item["_id"]):
        copies[original(item["_id"])].append(item)
    return dict(copies)


def is_pixel_size(value: object) -> bool:
    return isinstance(value, int | float) and MPP_RANGE[0] <= value <= MPP_RANGE[1]


def remembered_mpp(copies: Iterable[Record]) -> float | None:
    """The pixel size that someone gave in the dialog, on the first of these items that has one."""
    given = ((item.get("meta") or {}).get(MPP_KEY) for item in copies)
    return next(filter(is_pixel_size, given), None)


def annotator_folder_name(login: str) -> str:
    return f"Annotator {login}"


def is_address(named: str) -> bool:
    """Whether svgpcr.yaml names a model by its address, and not by its path in the study."""
    return named.startswith(("girder:", "/", "http://", "https://"))


def item_at(
    path: str,
    folder: Record,
    folders_in: Callable[[Record], Iterable[Record]],
    items_in: Callable[[Record], Iterable[Record]],
) -> Record | None:
    """The item at a path below `folder`. Names match in any letter case, the exact one first."""
    name, _, rest = path.removeprefix("./").partition("/")
    children = (folders_in if rest else items_in)(folder)
    matches = [child for child in children if child["name"].casefold() == name.casefold()]
    found = min(matches, key=lambda child: child["name"] != name, default=None)
    return item_at(rest, found, folders_in, items_in) if found and rest else found


def handed_down_mark(named: str, source: Record) -> Record:
    """What an annotator's copy of a model notes of the file that it was made from."""
    created = as_time(source["created"]).isoformat(timespec="milliseconds")
    return {"kind": HANDED_DOWN, "named": named, "source": f"{source['_id']} {created}"}


def is_anonymous_model(content: bytes) -> bool:
    """Whether this is a model file that surely holds no names, ratings or drawings."""
    try:
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        record = json.loads(header["__metadata__"]["svgpcr"])
        description = json.loads(record["description"])
        return description["crowd"] is None and not description.get("corrections")
    except (ValueError, LookupError, TypeError):
        return False
