"""Finding a slide's study on a server, and naming a study's slides."""

from collections import Counter
from collections.abc import Sequence

from svgpcr.annotations.text import folded
from svgpcr.slides.names import stem_of
from svgpcr_client.conventions.study import copies_by_original, is_config, nearest_study
from svgpcr_client.rest.items import items_in
from svgpcr_client.rest.server import Record, Server


def study_folder(server: Server, folder_id: str) -> Record:
    """The nearest readable folder at or above this one that holds svgpcr.yaml, else this one."""
    return nearest_study(
        server.get(f"folder/{folder_id}"),
        parent_of=lambda folder: server.find(f"folder/{folder['parentId']}"),
        has_config=lambda folder: any(map(is_config, items_in(server, folder))),
    )


def copies_by_name(server: Server, slides: Sequence[Record]) -> dict[str, list[Record]]:
    """Each slide's items, oldest first, under a stem that no other slide has."""
    copies = copies_by_original(slides, lambda item_id: server.find(f"item/{item_id}"))
    stems = {key: stem_of(items[0]["name"]) for key, items in copies.items()}
    uses = Counter(map(folded, stems.values()))
    return {
        stem if uses[folded(stem)] == 1 else f"{stem}-{key}": copies[key]
        for key, stem in sorted(stems.items(), key=lambda entry: entry[1])
    }
