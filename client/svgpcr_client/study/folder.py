"""A Girder folder, with its subfolders, as a study."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from svgpcr.annotations import limits
from svgpcr.annotations.formats.dsa import read_documents
from svgpcr.annotations.layers import is_ours
from svgpcr.annotations.shapes import Drawing
from svgpcr.cache import cache_key
from svgpcr.errors import StudyError
from svgpcr.options import SlideOptions
from svgpcr.slides.names import SLIDE_SUFFIXES
from svgpcr.study.config import StudyConfig
from svgpcr.study.corrections import Corrections
from svgpcr.study.settings import CONFIG_NAMES, may_hold_settings, read_settings
from svgpcr.study.study import credited
from svgpcr.study.warnings import listed
from svgpcr_client.conventions.marks import holds_corrections, mark_of
from svgpcr_client.conventions.study import is_slide
from svgpcr_client.rest.documents import documents_on, whole_document
from svgpcr_client.rest.items import content_of, files_of, items_in, walk
from svgpcr_client.rest.server import Record, Server, in_parallel
from svgpcr_client.study.catalogue import copies_by_name, study_folder
from svgpcr_client.study.documents import Source, has_ungrouped, is_worth_reading
from svgpcr_client.study.groups import OfferedGroups
from svgpcr_client.study.patients import with_patients
from svgpcr_client.study.slide import GirderSlide, with_remembered_mpp

NO_ACCOUNT = "account "


class GirderStudy:
    """What the account may read of a folder. Nothing is fetched until it is asked for.

    With `skip_unscaled`, drawings on a slide that has no pixel size are left out with a warning,
    so that one such slide does not stop everyone's jobs. With `corrections_apart`, the account's
    own corrections are not among the drawings.
    """

    def __init__(
        self,
        server: Server,
        folder: Record,
        options: SlideOptions = SlideOptions(),
        skip_unscaled: bool = False,
        corrections_apart: bool = False,
    ) -> None:
        self._corrections_apart = corrections_apart
        self.options, self._skip_unscaled = options, skip_unscaled
        self.server, self.folder, self.name = server, folder, str(folder["name"])
        self.sources: dict[str, list[Source]] = {}
        """For each slide whose drawings have been read, the documents that they came from."""
        self._slides: dict[str, GirderSlide] = {}
        self._corrected: dict[str, GirderSlide] = {}
        self._logins: dict[str, str] = {}
        self._groups: dict[str, OfferedGroups] = {}
        self._creators_in: dict[str, set[str]] = defaultdict(set)
        self._regrouped: dict[str, Counter[str]] = {}
        self._unscaled: dict[str, None] = {}

    @classmethod
    def around(
        cls, server: Server, folder_id: str, options: SlideOptions = SlideOptions()
    ) -> "GirderStudy":
        """The study that a folder's slides belong to."""
        return cls(server, study_folder(server, folder_id), options)

    @cached_property
    def config(self) -> StudyConfig:
        """With the patients that the slides' metadata name."""
        return with_patients(self.settings, self.copies)

    @cached_property
    def settings(self) -> StudyConfig:
        """What the files in the folder itself say."""
        contents = {}
        for item in self.own_items:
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
            for item in self.own_items
            if item["name"].lower().startswith(tuple(f"{name} (" for name in CONFIG_NAMES))
        ]
        unviewable = [
            f"{item['name']} is left out, as the server cannot show it. Upload it again."
            for item in self.unviewable
        ]
        unscaled = [
            f"The drawings on {name} are left out, as it has no pixel size. Open that slide, "
            "press Run SVGPCR and give it one."
            for name in self._unscaled
        ]
        regrouped = [
            f"{count:,} shape(s) saved with no group count as {group}, the default drawing style."
            for group, count in sorted(sum(self._regrouped.values(), Counter[str]()).items())
        ]
        return [*shared, *renamed, *unviewable, *unscaled, *regrouped]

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
        if name not in self._slides:
            copies = self.copies[name]
            self._slides[name] = self.opened(copies[0], copies=copies)
        return self._slides[name]

    def opened(
        self, item: Record, local_file: Path | None = None, copies: Sequence[Record] = ()
    ) -> GirderSlide:
        """An item as a slide, at the scale that the study gives it."""
        options = self.settings.slide_options(item["name"], self.options)
        options = with_remembered_mpp(options, copies)
        return GirderSlide(self.server, item, options, local_file)

    def drawings(self, name: str) -> list[Drawing]:
        found = []
        for item in self.copies[name]:
            wanted = [one["_id"] for one in self.documents[item["_id"]] if is_worth_reading(one)]
            for document in in_parallel(partial(whole_document, self.server), wanted):
                found += [(document, one) for one in self._read(document, item)] if document else []
        if self._skip_unscaled and found and self.slide(name).header.known_mpp is None:
            self._unscaled[self.slide(name).header.name] = None
            found = []
        self.sources[name] = [Source.of(document, drawing) for document, drawing in found]
        return [drawing for _, drawing in found]

    def own_corrections(self, but: Record | None = None) -> list[Corrections]:
        """Those that are set apart, on each item with a pixel size except `but`."""
        items = (item for copies in self.copies.values() for item in copies)
        return [
            self.corrections_in(hers, item)
            for item in items
            if (hers := list(filter(self._is_apart, self._listed[item["_id"]])))
            and item["_id"] != (but or {}).get("_id")
            and self.opened(item).header.known_mpp
        ]

    def corrections_in(self, listed: Sequence[Record], item: Record) -> Corrections:
        """What these documents on `item` hold now."""
        documents = filter(None, (whole_document(self.server, one["_id"]) for one in listed))
        drawings = [one for document in documents for one in self._read(document, item)]
        if item["_id"] not in self._corrected:
            self._corrected[item["_id"]] = self.opened(item)
        return Corrections.of(self._corrected[item["_id"]], drawings, self.settings)

    @cached_property
    def documents(self) -> dict[str, list[Record]]:
        """By item id, without their elements."""
        return {
            item_id: [one for one in listed if not self._is_apart(one)]
            for item_id, listed in self._listed.items()
        }

    def _is_apart(self, document: Record) -> bool:
        is_own = self._corrections_apart and document["creatorId"] == self.server.user_id
        return is_own and holds_corrections(document)

    @cached_property
    def _listed(self) -> dict[str, list[Record]]:
        ids = [item["_id"] for copies in self.copies.values() for item in copies]
        listings = in_parallel(lambda item_id: documents_on(self.server, item_id), ids)
        self.server.seconds_left()
        return dict(zip(ids, listings, strict=True))

    def revision(self) -> str:
        """Text that changes whenever a survey could. It takes listings only, and no outlines."""
        read = {
            name: [
                (one["_id"], one["_version"], one["creatorId"], self._offered(one, item))
                for item in copies
                for one in filter(is_worth_reading, self.documents[item["_id"]])
            ]
            for name, copies in self.copies.items()
        }
        annotated = {name: documents for name, documents in read.items() if documents}
        slides = list(map(self.slide, annotated))
        pixels = in_parallel(lambda slide: (slide.fingerprint, slide.options), slides)
        return cache_key(self.config, annotated, pixels)

    def login_of(self, user_id: str) -> str:
        """A deleted or hidden account gets a placeholder that no login can equal."""
        if user_id not in self._logins:
            user = self.server.find(f"user/{user_id}")
            self._logins[user_id] = user["login"] if user else NO_ACCOUNT + user_id[-8:]
        return self._logins[user_id]

    @cached_property
    def _items(self) -> list[Record]:
        below = list(self.folders.values())[1:]
        listings = in_parallel(partial(items_in, self.server), below)
        items = [item for listing in (self.own_items, *listings) for item in listing]
        self.server.seconds_left()
        return [item for item in items if not mark_of(item)]

    @cached_property
    def own_items(self) -> list[Record]:
        return items_in(self.server, self.folder)

    def _offered(self, document: Record, item: Record) -> OfferedGroups | None:
        """The folder's groups, where a person's document has shapes that need them."""
        if is_ours(document) or not has_ungrouped(document):
            return None
        if (folder_id := item["folderId"]) not in self._groups:
            self._groups[folder_id] = OfferedGroups.in_folder(self.server, folder_id)
        return self._groups[folder_id]

    def _read(self, document: Record, item: Record) -> list[Drawing]:
        if offered := self._offered(document, item):
            declared = [name for rule in self.config.classes for name in (rule.name, *rule.merge)]
            self._regrouped[document["_id"]] = offered.fill_in(document["annotation"], declared)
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
