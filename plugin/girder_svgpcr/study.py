"""A slide's study as a job would find it: the client's rules, applied to the database."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import yaml
from girder.constants import AccessType
from girder.models.file import File
from girder.models.folder import Folder
from girder.models.item import Item

from girder_svgpcr.conventions.marks import Record
from girder_svgpcr.conventions.study import CONFIG_NAMES, copies_by_original, nearest_study

NOT_OURS = {"meta.svgpcr": {"$exists": False}}
SETTINGS_BYTES = 10**6


@dataclass(frozen=True)
class Study:
    folder: Record
    user: Record | None
    """Whose view it is. None sees everything."""

    @classmethod
    def around(cls, folder: Record, user: Record | None) -> "Study":
        def parent_of(child: Record) -> Record | None:
            parent: Record = Folder().load(child["parentId"], force=True)
            return parent if user is None or _may_read(parent, user) else None

        return cls(nearest_study(folder, parent_of, lambda one: bool(_config_in(one))), user)

    @cached_property
    def config(self) -> Record | None:
        """The item of its svgpcr.yaml."""
        return _config_in(self.folder)

    @cached_property
    def settings(self) -> Record:
        """That file's entries as written, for showing. It is a job that checks them."""
        for file in Item().childFiles(self.config, limit=1) if self.config else ():
            with File().open(file) as opened:
                content = opened.read(SETTINGS_BYTES)
            try:
                text = content.decode(json.detect_encoding(content))
                entries = yaml.load(text.expandtabs(4).replace("\xa0", " "), yaml.BaseLoader)
            except (ValueError, yaml.YAMLError, RecursionError):
                break
            if isinstance(entries, dict):
                return {str(key).lower(): value for key, value in entries.items()}
        return {}

    @cached_property
    def items(self) -> list[Record]:
        """Every copy of every slide."""
        folders = [folder["_id"] for folder in self._folders_from(self.folder)]
        query = {"folderId": {"$in": folders}, "largeImage.fileId": {"$exists": True}}
        return list(Item().find(query | NOT_OURS, fields=["name", "copyOfItem"]))

    @cached_property
    def slide_of(self) -> dict[Any, Any]:
        """For each item's id, one that all copies of the same slide have in common."""

        def readable(item_id: Any) -> Record | None:
            item: Record | None = Item().load(item_id, force=True)
            return item if item and Item().hasAccess(item, self.user, AccessType.READ) else None

        copies = copies_by_original(self.items, readable)
        return {item["_id"]: original for original, items in copies.items() for item in items}

    def _folders_from(self, folder: Record) -> Iterator[Record]:
        yield folder
        for child in Folder().childFolders(folder, "folder", self.user, filters=NOT_OURS):
            yield from self._folders_from(child)


def _config_in(folder: Record) -> Record | None:
    query = {"folderId": folder["_id"], "lowerName": {"$in": CONFIG_NAMES}}
    item: Record | None = Item().findOne(query)
    return item


def _may_read(folder: Record, user: Record) -> bool:
    return bool(Folder().hasAccess(folder, user, AccessType.READ))
