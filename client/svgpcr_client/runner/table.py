"""The table of a folder's maps, with its contact sheet. It needs no torch."""

from pathlib import Path
from tempfile import TemporaryDirectory

from svgpcr.options import MeasureOptions
from svgpcr.workflows.measure.workflow import measure
from svgpcr_client.rest.items import content_of, files_of
from svgpcr_client.results.maps import maps_in
from svgpcr_client.results.storage import ResultFolder
from svgpcr_client.runner.workspace import TABLE_FILE, Workspace

ERRORS_FILE = "by_slide.csv"


def keep_table(workspace: Workspace, options: MeasureOptions, shared: ResultFolder | None) -> None:
    study, job = workspace.study, workspace.job
    with TemporaryDirectory() as scratch:
        evaluation = _latest_evaluation(workspace, Path(scratch))
        measured = measure(
            maps_in(study), options.within, options.ratios, study, evaluation, job.progress
        )
    for warning in measured.warnings:
        job.warn(warning.replace(scratch, "your latest evaluation"))
    workspace.keep("table", lambda to: measured.write(to / TABLE_FILE, True, job.progress), shared)
    job.say(f"Measured {measured}.")


def _latest_evaluation(workspace: Workspace, folder: Path) -> Path | None:
    """`folder`, once it holds that evaluation's errors, which give each share an interval."""
    private = workspace.private
    for item in private.items("evaluation", study_id=workspace.study.folder["_id"])[:1]:
        for file in files_of(private.server, item):
            if file["name"] == ERRORS_FILE:
                (folder / ERRORS_FILE).write_bytes(content_of(private.server, file))
                return folder
    return None
