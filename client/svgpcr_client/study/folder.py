"""A Girder folder, with its subfolders, as a study."""

from collections import defaultdict
from datetime import datetime, timedelta
from functools import cached_property, partial
from pathlib import PurePosixPath

from svgpcr.annotations import limits
from svgpcr.annotations.formats.dsa import ADOPTED, read_documents
from svgpcr.annotations.layers import is_ours
from svgpcr.annotations.shapes import Drawing
from svgpcr.annotations.text import folded
from svgpcr.cache import cache_key
from svgpcr.errors import StudyError
from svgpcr.options import SlideOptions
from svgpcr.study.config import StudyConfig
from svgpcr.study.settings import CONFIG_NAMES, may_hold_settings, read_settings
from svgpcr.study.study import credited
from svgpcr.study.warnings import listed
from svgpcr_client.places import content_of, files_of, items_in, locate, mark_of, model_file, walk
from svgpcr_client.rest.documents import documents_on, whole_document
from svgpcr_client.rest.server import Record, Server, in_parallel
from svgpcr_client.study.catalogue import copies_by_name
from svgpcr_client.study.slide import GirderSlide, is_slide

POSTING_TIME = timedelta(seconds=3)
NO_ACCOUNT = "account "


class GirderStudy:
    """What the account may read of a folder. Nothing is fetched until it is asked for."""

    def __init__(
        self, server: Server, folder: Record, options: SlideOptions = SlideOptions()
    ) -> None:
        self.options = options
        self.server, self.folder, self.name = server, folder, str(folder["name"])
        self._slides: dict[str, GirderSlide] = {}
        self._logins: dict[str, str] = {}
        self._creators_in: dict[str, set[str]] = defaultdict(set)

    @cached_property
    def config(self) -> StudyConfig:
        contents = {}
        for item in self._own_items:
            for file in files_of(self.server, item) if may_hold_settings(item["name"]) else ():
                source = f"{self.name}/{item['name']}"
                contents[source] = content_of(self.server, file, limits.SETTINGS_BYTES + 1)
        return read_settings(contents)

    @property
    def warnings(self) -> list[str]:
        shared = [
            f"{listed(sorted(map(self.login_of, creators)), 5)} drew in the same folder, "
            f"{self.folders[folder_id]['name']}, so they may have seen each other's work. "
            "`svgpcr dsa assign` gives each a folder of their own."
            for folder_id, creators in self._creators_in.items()
            if len(creators) > 1
        ]
        renamed = [  # Girder numbers an upload whose name is taken.
            f"{item['name']} was not read. Delete the older file, and give this one its name."
            for item in self._own_items
            if item["name"].lower().startswith(tuple(f"{name} (" for name in CONFIG_NAMES))
        ]
        unviewable = [
            f"{item['name']} is left out, as the server cannot show it. Upload it again."
            for item in self.unviewable
        ]
        return [*shared, *renamed, *unviewable]

    @cached_property
    def folders(self) -> dict[str, Record]:
        return {folder["_id"]: folder for folder in walk(self.server, self.folder)}

    @cached_property
    def copies(self) -> dict[str, list[Record]]:
        """For each slide's name, the items that show it, oldest first."""
        slides = [item for item in self._items if is_slide(item)]
        if not slides:
            raise StudyError(f"There are no slides in {self.name} that you may read. Upload some.")
        return copies_by_name(self.server, slides)

    @property
    def unviewable(self) -> list[Record]:
        """Items named like slides, which the server could not open or is still converting."""
        others = [item for item in self._items if not is_slide(item)]
        if not (others := [item for item in others if not item["name"].endswith(".yaml")]):
            return []
        from svgpcr.slides.local import SLIDE_SUFFIXES  # It brings every decoder with it.

        return [
            one for one in others if PurePosixPath(one["name"]).suffix.lower() in SLIDE_SUFFIXES
        ]

    @property
    def slide_names(self) -> list[str]:
        return list(self.copies)

    def name_of(self, item: Record) -> str | None:
        ids = {copy["_id"]: name for name, copies in self.copies.items() for copy in copies}
        return ids.get(item["_id"])

    def slide(self, name: str) -> GirderSlide:
        if name not in self.copies:
            raise StudyError(f"{self.name} has no slide called {name}. Check the name.")
        return self._slides.setdefault(
            name, GirderSlide(self.server, self.copies[name][0], self.options)
        )

    def drawings(self, name: str) -> list[Drawing]:
        drawings = []
        for item in self.copies[name]:
            wanted = [one["_id"] for one in self.documents[item["_id"]] if _is_worth_reading(one)]
            for document in in_parallel(partial(whole_document, self.server), wanted):
                drawings += self._credited(document, item) if document else []
        return drawings

    @cached_property
    def documents(self) -> dict[str, list[Record]]:
        """By item id, without their elements."""
        ids = [item["_id"] for copies in self.copies.values() for item in copies]
        listings = in_parallel(lambda item_id: documents_on(self.server, item_id), ids)
        self.server.seconds_left()
        return dict(zip(ids, listings, strict=True))

    def revision(self) -> str:
        """Text that changes whenever a survey could. It takes listings only, and no outlines."""
        votes = {
            name: [
                (one["_id"], one["_version"], one["creatorId"])
                for item in copies
                for one in filter(_may_vote, self.documents[item["_id"]])
            ]
            for name, copies in self.copies.items()
        }
        annotated = {name: documents for name, documents in votes.items() if documents}
        slides = in_parallel(lambda name: self.slide(name).fingerprint, annotated)
        return cache_key(self.config, self.options, annotated, slides)

    def login_of(self, user_id: str) -> str:
        """A deleted or hidden account gets a placeholder that no login can equal."""
        if user_id not in self._logins:
            user = self.server.find(f"user/{user_id}")
            self._logins[user_id] = user["login"] if user else NO_ACCOUNT + user_id[-8:]
        return self._logins[user_id]

    def published_model(self) -> Record | None:
        """The file that svgpcr.yaml names, by its path in the study or by its address."""
        if (named := self.config.model) is None:
            return None
        if named.startswith(("girder:", "/", "http://", "https://")):
            return model_file(self.server, locate(self.server, named, "file", "item"))
        *parents, name = named.removeprefix("./").split("/")
        folders = [self.folder]
        for part in parents:
            ids = [folder["_id"] for folder in folders]
            folders = [
                f for f in self.folders.values() if f["parentId"] in ids and f["name"] == part
            ]
        for item in (item for folder in folders for item in items_in(self.server, folder)):
            if item["name"] == name:
                return model_file(self.server, item)
        raise StudyError(
            f"svgpcr.yaml names the model {named}, but {self.name} has no such item that you may "
            "read. Upload it there, or remove that line."
        )

    @cached_property
    def _items(self) -> list[Record]:
        below = list(self.folders.values())[1:]
        listings = in_parallel(partial(items_in, self.server), below)
        items = [item for listing in (self._own_items, *listings) for item in listing]
        self.server.seconds_left()
        return [item for item in items if not mark_of(item)]

    @cached_property
    def _own_items(self) -> list[Record]:
        return items_in(self.server, self.folder)

    def _credited(self, document: Record, item: Record) -> list[Drawing]:
        source = f"{document['annotation'].get('name')!r} on {item['name']}"
        document["creatorId"] = document["creatorId"] or self._deleted_creator(document)
        drawings = [
            credited(drawing, self.config, self.server.user_id, self.login_of)
            for drawing in read_documents(document, source)
        ]
        self._creators_in[item["folderId"]].update(
            drawing.creator for drawing in drawings if drawing.shapes and drawing.creator
        )
        return drawings

    def _deleted_creator(self, document: Record) -> str:
        """Deleting an account clears `creatorId`. `updatedId` keeps it, unless another edited."""
        editor = document.get("updatedId")
        return editor if editor and self.login_of(editor).startswith(NO_ACCOUNT) else "unknown"


def _may_vote(listed: Record) -> bool:
    """Whether this is a person's document, or a layer of ours that one may have adopted."""
    body = listed["annotation"]
    is_claimed = is_ours(listed) and "annotator" in body["attributes"]
    return not is_ours(listed) or is_claimed or folded(body["name"]).startswith(ADOPTED)


def _is_worth_reading(listed: Record) -> bool:
    """Our layers can be large. One that was saved later may be corrected, which earns a warning."""
    created, updated = (datetime.fromisoformat(listed[key]) for key in ("created", "updated"))
    return _may_vote(listed) or updated - created > POSTING_TIME
