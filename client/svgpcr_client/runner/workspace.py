"""One user's work on one study: her cache, her models, and the results that she keeps.

Torch is imported late, so that a study which cannot be learnt from is refused at once.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from svgpcr import __version__
from svgpcr.cache import cache_key
from svgpcr.errors import ModelFileError
from svgpcr.options import RunOptions, TrainOptions
from svgpcr.progress import Progress
from svgpcr.study.survey import Survey, survey
from svgpcr_client.places import MARK, content_of, mark_of, model_file
from svgpcr_client.rest.server import Record, Server
from svgpcr_client.results.storage import Shelf
from svgpcr_client.runner.cache import GirderCache
from svgpcr_client.study.folder import GirderStudy

if TYPE_CHECKING:
    from svgpcr.trained.model import TissueModel

MODEL_FILE, REPORT_FILE = "model.safetensors", "report.html"


@dataclass(frozen=True)
class StoredModel:
    model: "TissueModel"
    file: Record


def fetch_model(server: Server, file: Record) -> StoredModel:
    from svgpcr.trained.model import LARGEST_FILE_BYTES, model_from_bytes

    if file["size"] > LARGEST_FILE_BYTES:
        raise ModelFileError(f"{file['name']} is too large to be a model. Choose another file.")
    return StoredModel(model_from_bytes(content_of(server, file), file["name"]), file)


@dataclass(frozen=True)
class Workspace:
    study: GirderStudy
    private: Shelf
    run: RunOptions
    progress: Progress
    say: Callable[[str], None]
    """Writes a line of the job's log."""
    _surveys: dict[tuple[str, ...], Survey] = field(default_factory=dict)

    @cached_property
    def cache(self) -> GirderCache:
        return GirderCache(self.private, self.study.folder, self.warn)

    def warn(self, message: str) -> None:
        self.say(f"Warning: {message}")

    def survey(self, experts: tuple[str, ...] = ()) -> Survey:
        """What everyone drew."""
        if experts not in self._surveys:
            found = self._surveys[experts] = survey(self.study, experts, self.progress)
            self._credit(found.annotators, found.warnings)
        return self._surveys[experts]

    def trained(self, options: TrainOptions) -> tuple[StoredModel, Record]:
        """A model of the study as it is now, and its private item. It trains only if it must,
        and reads no outline if no document has been saved since the last run."""
        revision = cache_key(self.study.revision(), options, self.run, __version__)
        if earlier := self._earlier("revision", revision):
            if crowd := earlier[0].model.crowd:
                self._credit(crowd.annotators, crowd.warnings)
            return earlier
        found = self.survey(options.experts)
        found.require_trainable()

        from svgpcr.workflows.train import train, training_key

        server = self.private.server
        if earlier := self._earlier("training_key", training_key(found, options, self.run)):
            item = earlier[1]
            server.put(
                f"item/{item['_id']}/metadata", {MARK: mark_of(item) | {"revision": revision}}
            )
            return earlier
        model = train(found, options, self.run, self.cache, self.progress)
        for warning in model.crowd.warnings[len(found.warnings) :] if model.crowd else ():
            self.warn(warning)
        item = self.keep_model(model, self.private, revision=revision)
        return StoredModel(model, model_file(server, item)), item

    def keep(self, kind: str, write: Callable[[Path], Sequence[Path]], shelf: Shelf) -> Record:
        """Stores the files that `write` puts in a folder, as one item."""
        self.progress("Storing the results", 0.0)
        with TemporaryDirectory() as folder:
            paths = write(Path(folder))
            mark = {"kind": kind, "study": self.study.folder["_id"]}
            return shelf.store(f"{kind.capitalize()} of {self.study.name}", paths, mark)

    def keep_model(self, model: "TissueModel", shelf: Shelf, **notes: str) -> Record:
        """Stores a model with its report, as one item."""
        from svgpcr.workflows.report import write_report

        self.progress("Writing the report", 0.0)
        with TemporaryDirectory() as folder:
            links = {"model": Path(folder, MODEL_FILE), "report": Path(folder, REPORT_FILE)}
            model.save(links["model"])
            paths = [links["model"], *write_report(model, links["report"])]
            mark = {
                "kind": "model",
                "study": self.study.folder["_id"],
                "training_key": model.training_key,
                "hash": model.hash,
            }
            return shelf.store(f"Model of {self.study.name}", paths, mark | notes, links)

    def _earlier(self, key: str, value: str) -> tuple[StoredModel, Record] | None:
        """Only from the private shelf: someone else could have put anything on a shared one."""
        server = self.private.server
        for item in self.private.items("model", study_id=self.study.folder["_id"]):
            mark = mark_of(item)
            if mark.get(key) == value and (file := server.find(f"file/{mark['model']}")):
                with suppress(ModelFileError):
                    stored = fetch_model(server, file)
                    self.say("No annotation or setting has changed, so the earlier model is used.")
                    return stored, item
        return None

    def _credit(self, annotators: Sequence[str], warnings: Sequence[str]) -> None:
        """The server hides what an account may not read, so the log says whose work was seen."""
        self.say(f"Read the work of {', '.join(annotators) or 'nobody'} in {self.study.name}.")
        for warning in warnings:
            self.warn(warning)
