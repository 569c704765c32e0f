"""One user's work on one study: her cache, her models, and the results that she keeps.

Torch is imported late, so that a study which cannot be learnt from is refused at once.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from svgpcr.cache import cache_key
from svgpcr.errors import ModelFileError, StudyError
from svgpcr.options import RunOptions, TrainOptions
from svgpcr.study.survey import Survey, survey
from svgpcr_client.conventions.marks import mark_of
from svgpcr_client.rest.server import Record
from svgpcr_client.results.layers import Layer, post_layers
from svgpcr_client.results.storage import REPORT_TABLE, ResultFolder
from svgpcr_client.runner.cache import GirderCache
from svgpcr_client.runner.context import JobContext
from svgpcr_client.study.folder import GirderStudy
from svgpcr_client.study.models import (
    MODEL_FILE,
    StoredModel,
    fetch_model,
    model_file,
    published_model,
)

if TYPE_CHECKING:
    from svgpcr.trained.model import TissueModel

REPORT_FILE, TABLE_FILE = "report.html", "maps.csv"
LINKS = {
    "model": MODEL_FILE,
    "report": REPORT_FILE,
    "page": "evaluation.html",
    "table": TABLE_FILE,
    "sheet": "maps.html",
}
"""The files whose ids a result's mark holds, if it has them."""


@dataclass(frozen=True)
class Workspace:
    study: GirderStudy
    private: ResultFolder
    run: RunOptions
    job: JobContext
    _surveys: dict[tuple[str, ...], Survey] = field(default_factory=dict)

    @cached_property
    def cache(self) -> GirderCache:
        return GirderCache(self.private, self.study.folder, self.job.warn)

    def survey(self, experts: tuple[str, ...] = ()) -> Survey:
        """What everyone drew."""
        if experts not in self._surveys:
            try:
                found = self._surveys[experts] = survey(self.study, experts, self.job.progress)
            except StudyError:  # What was left out may be why someone's work is missing.
                for warning in self.study.warnings if self.study.sources else ():
                    self.job.warn(warning)
                raise
            self._credit(found.annotators, found.warnings)
        return self._surveys[experts]

    def crowd_model(self, options: TrainOptions) -> StoredModel:
        """The study's published model, or else one that is trained on it."""
        if not (published := published_model(self.study)):
            return self.trained(options)
        self.job.say(
            f"The study has the published model {published['name']}, so nothing is trained."
        )
        return fetch_model(self.private.server, published)

    def refined(self, stored: StoredModel) -> StoredModel:
        """`stored`, once it has learnt from her corrections, if the study sets any apart."""
        if not (corrections := [one for one in self.study.own_corrections() if one.areas]):
            return stored

        from svgpcr.workflows.refine.teaching import refine

        self.job.say(f"Following your corrections on {len(corrections)} slide(s).")
        model = refine(stored.model, corrections, self.run, self.cache, self.job.progress)
        # A request's key holds the file's id, and this is no longer that file's model.
        return StoredModel(model, stored.file | {"_id": model.hash})

    def trained(self, options: TrainOptions) -> StoredModel:
        """A model of the study as it is now. It trains only if it must, and reads no outline if
        no document has been saved since the last run."""
        revision = cache_key(self.study.revision(), options, self.run)
        if earlier := self._earlier("revision", revision):
            stored, item = earlier
            self._credit(stored.model.annotators, mark_of(item)["warnings"])
            return self._reused(stored, item)
        found = self.survey(options.experts)
        found.require_trainable()

        from svgpcr.workflows.train import train, training_key

        earlier = self._earlier("training_key", training_key(found, options, self.run))
        if earlier:
            of_training = mark_of(earlier[1]).get("training_warnings", [])
        else:
            model = train(found, options, self.run, self.cache, self.job.progress)
            recorded = model.crowd.warnings if model.crowd else ()
            of_training = [warning for warning in recorded if warning not in found.warnings]
        for warning in of_training:
            self.job.warn(warning)
        notes = {"revision": revision, "warnings": [*found.warnings, *of_training]}
        if earlier:
            return self._reused(earlier[0], earlier[1], **notes)
        item = self.keep_model(model, self.private, training_warnings=of_training, **notes)
        return StoredModel(model, model_file(self.private.server, item))

    def keep(
        self, kind: str, write: Callable[[Path], Sequence[Path]], shared: ResultFolder | None = None
    ) -> None:
        """Stores the files that `write` puts in a folder as a private item, and as a shared one.

        The private one is what her own links open, since nobody else can have changed it.
        """
        self.job.progress("Storing the results", 0.0)
        with TemporaryDirectory() as folder:
            files = {path.name: path for path in write(Path(folder))}
            for results in filter(None, (self.private, shared)):
                self._store(kind, files, results)

    def keep_model(self, model: "TissueModel", results: ResultFolder, **notes: object) -> Record:
        """Stores a model with its report, as one item."""
        from svgpcr.workflows.report import write_report

        self.job.progress("Writing the report", 0.0)
        with TemporaryDirectory() as folder:
            files = {name: Path(folder, name) for name in (MODEL_FILE, REPORT_FILE)}
            model.save(files[MODEL_FILE])
            tables = set(write_report(model, files[REPORT_FILE])) - {files[REPORT_FILE]}
            files |= {REPORT_TABLE + path.name: path for path in sorted(tables)}
            notes |= {"training_key": model.training_key, "hash": model.hash}
            return self._store("model", files, results, **notes)

    def keep_refinement(self, model: "TissueModel") -> None:
        """Stores a model that has learnt from her corrections, unless she has it already."""
        for item in self.private.items("refinement", study_id=self.study.folder["_id"]):
            if mark_of(item).get("hash") == model.hash:
                self.job.stored("refinement", self.private.note(item, reused=True)["_id"])
                return
        with TemporaryDirectory() as folder:
            model.save(path := Path(folder, MODEL_FILE))
            self._store("refinement", {MODEL_FILE: path}, self.private, hash=model.hash)

    def post(
        self,
        item: Record,
        layers: Sequence[Layer],
        share: bool,
        replaced_kinds: Sequence[str] = (),
        **notes: object,
    ) -> None:
        with self.job.uninterrupted():
            for layer_id in post_layers(self.private, item, layers, share, replaced_kinds, **notes):
                self.job.stored("layer", layer_id)

    def _store(
        self, kind: str, files: Mapping[str, Path], results: ResultFolder, **notes: object
    ) -> Record:
        mark = {"kind": kind, "study": self.study.folder["_id"], **notes}
        item = results.store(f"{kind.capitalize()} of {self.study.name}", files, mark, LINKS)
        self.job.stored(kind, item["_id"])
        return item

    def _earlier(self, key: str, value: str) -> tuple[StoredModel, Record] | None:
        """Only from the private folder: someone else could have put anything in a shared one."""
        server = self.private.server
        for item in self.private.items("model", study_id=self.study.folder["_id"]):
            mark = mark_of(item)
            if mark.get(key) == value and (file := server.find(f"file/{mark['model']}")):
                with suppress(ModelFileError):
                    return fetch_model(server, file), item
        return None

    def _reused(self, stored: StoredModel, item: Record, **notes: object) -> StoredModel:
        """Saving its mark makes it the study's latest model again."""
        self.job.say("Nothing that it learns from has changed, so the earlier model is used.")
        self.private.note(item, reused=True, **notes)
        self.job.stored("model", item["_id"])
        return stored

    def _credit(self, annotators: Sequence[str], warnings: Sequence[str]) -> None:
        """The server hides what an account may not read, so the log says whose work was seen."""
        self.job.say(f"Read the work of {', '.join(annotators) or 'nobody'} in {self.study.name}.")
        for warning in warnings:
            self.job.warn(warning)
