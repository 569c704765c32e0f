"""The notes by which our folders, items and layers are known again."""

from collections.abc import Mapping
from datetime import datetime, timezone
from typing import Any

Record = dict[str, Any]
"""A folder, item, file, job or annotation, as Girder describes it."""

MARK = "svgpcr"
"""The key of our notes, in metadata and in a layer's attributes. Its `kind` says what it marks."""
AREAS_KEY = "svgpcr_areas"
"""The metadata key of a slide's class areas."""
MPP_KEY = "svgpcr_mpp"
"""The metadata key of the pixel size, in µm, that someone gave for a slide whose file has none."""


def mark_of(record: Mapping[str, Any]) -> Record:
    """What we noted on a folder or item of ours; empty for anyone else's."""
    return _mark_in(record.get("meta"))


def layer_mark(document: Mapping[str, Any]) -> Record:
    """What we noted in a layer's attributes; empty for a person's document."""
    return _mark_in(document.get("annotation", document).get("attributes"))


def is_tissue_map(document: Mapping[str, Any]) -> bool:
    """Whether this is a run's own map. The run's other layers are its companions."""
    mark = layer_mark(document)
    return mark.get("kind") == "tissue" and not mark.get("as")


def holds_corrections(document: Mapping[str, Any]) -> bool:
    """Whether its creator's own maps follow this document, as the library's reader decides."""
    name = document.get("annotation", document).get("name") or ""
    return name.strip().casefold().startswith("corrections") and not layer_mark(document)


def last_used(item: Record) -> datetime:
    """When a run last made this result, or found that it could use it again.

    A run that uses a model again saves its mark, and notes that it did.
    """
    return as_time(item["updated" if mark_of(item).get("reused") else "created"])


def as_time(value: str | datetime) -> datetime:
    """Girder's times are all in UTC, whether or not they say so."""
    time = datetime.fromisoformat(value) if isinstance(value, str) else value
    return time.replace(tzinfo=timezone.utc)  # noqa: UP017


def _mark_in(notes: Mapping[str, Any] | None) -> Record:
    mark = (notes or {}).get(MARK)
    return mark if isinstance(mark, dict) else {}
