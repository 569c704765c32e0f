"""Which folder is a slide's study, and which of a folder's items are the same slide."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from svgpcr.annotations.text import folded
from svgpcr.study.settings import CONFIG_NAMES
from svgpcr_client.places import items_in
from svgpcr_client.rest.server import Record, Server


def study_folder(server: Server, folder_id: str) -> Record:
    """The nearest readable folder at or above this one that holds svgpcr.yaml, else this one."""
    own: Record = server.get(f"folder/{folder_id}")
    folder = own
    while not has_config(items_in(server, folder)):
        is_top = folder["parentCollection"] != "folder"
        if is_top or not (folder := server.find(f"folder/{folder['parentId']}")):
            return own
    return folder


def has_config(items: Iterable[Record]) -> bool:
    return any(item["name"].lower() in CONFIG_NAMES for item in items)


def copies_by_name(server: Server, slides: Sequence[Record]) -> dict[str, list[Record]]:
    """Each slide's items, oldest first, under a stem that no other slide has."""
    source_of = {item["_id"]: item.get("copyOfItem") for item in slides}

    def original(item_id: str) -> str:
        """A copy may be of a copy that lies outside the study."""
        while True:
            if item_id not in source_of:
                source_of[item_id] = (server.find(f"item/{item_id}") or {}).get("copyOfItem")
            if (source := source_of[item_id]) is None:
                return item_id
            item_id = source

    families = defaultdict(list)
    for item in sorted(slides, key=lambda item: item["_id"]):
        families[original(item["_id"])].append(item)
    stems = {key: PurePath(items[0]["name"]).stem for key, items in families.items()}
    uses = Counter(map(folded, stems.values()))
    return {
        stem if uses[folded(stem)] == 1 else f"{stem}-{key}": families[key]
        for key, stem in sorted(stems.items(), key=lambda entry: entry[1])
    }
