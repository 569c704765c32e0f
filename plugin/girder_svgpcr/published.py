"""The published model that a run would use, and a blinded annotator's own copy of it."""

from girder.exceptions import RestException
from girder.models.file import File
from girder.models.folder import Folder
from girder.models.item import Item

from girder_svgpcr.conventions.marks import MARK, Record, mark_of
from girder_svgpcr.conventions.study import (
    HANDED_DOWN,
    annotator_folder_name,
    handed_down_mark,
    is_address,
    is_anonymous_model,
    item_at,
)
from girder_svgpcr.study import Study

LARGEST_HEADER_BYTES = 10**7


class PublishedModel:
    """An annotator may not read her study's folder, so her job cannot fetch what that names."""

    def __init__(self, study: Study, user: Record) -> None:
        self._folder, self._user = study.folder, user
        query = {"folderId": study.folder["_id"], "meta.svgpcr.kind": HANDED_DOWN}
        self._copies = [] if study.config else list(Item().find(query))
        is_own = study.folder["name"] == annotator_folder_name(user["login"])
        self._is_blinded = is_own and not study.config
        self._whole = Study.around(study.folder, None) if self._is_blinded else study
        named = self._whole.settings.get("model")
        if not self._is_blinded and self._copies:
            named = mark_of(self._copies[-1]).get("named")
        self.name = named.strip() or None if isinstance(named, str) else None

    def obstacle(self) -> Exception | None:
        """Only a model that holds nothing about other annotators may be handed to one."""
        if not (self._is_blinded and self.name):
            return None
        source = self._source()
        if self._current(source) or (source and _is_anonymous(source)):
            return None
        refusal: Exception = RestException(
            f"The study uses the model {self.name}, which you may not read. Ask its lead to put "
            "a published model in the study's folder, or to assign the study again."
        )
        return refusal

    def hand_down(self) -> None:
        """Brings her copy up to date. There must be no obstacle."""
        if not self._is_blinded:
            return
        source = self._source()
        current = self._current(source)
        if self.name and source and not current:
            item = Item().createItem("Published model", self._user, self._folder)
            File().copyFile(source, self._user, item)
            Item().setMetadata(item, {MARK: handed_down_mark(self.name, source)})
        for item in self._copies:
            if item not in current:
                Item().remove(item)

    def _current(self, source: Record | None) -> list[Record]:
        named = self.name or ""
        wanted = handed_down_mark(named, source) if source else {"named": named}
        return [item for item in self._copies if wanted.items() <= mark_of(item).items()]

    def _source(self) -> Record | None:
        """Only from within the study: whoever wrote its settings could name anyone's file."""
        if not self.name or is_address(self.name):
            return None
        item = item_at(
            self.name,
            self._whole.folder,
            lambda folder: Folder().find({"parentId": folder["_id"]}),
            lambda folder: Item().find({"folderId": folder["_id"]}),
        )
        files = list(Item().childFiles(item, limit=2)) if item else []
        return files[0] if len(files) == 1 else None


def _is_anonymous(file: Record) -> bool:
    with File().open(file) as opened:
        start = opened.read(8)
        size = min(int.from_bytes(start, "little"), LARGEST_HEADER_BYTES)
        return is_anonymous_model(start + opened.read(size))
