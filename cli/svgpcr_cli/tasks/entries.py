"""What each task does. Torch is imported only once the request is known to be sound."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from svgpcr.errors import OptionError
from svgpcr.options import (
    EvaluateOptions,
    MeasureOptions,
    PredictOptions,
    RunOptions,
    SlideOptions,
    SuggestOptions,
    TrainOptions,
)
from svgpcr_cli.tasks.parameters import chosen
from svgpcr_client.options import ClockOptions, LayerOptions, ResultOptions
from svgpcr_client.places import locate
from svgpcr_client.rest.login import kept_alive
from svgpcr_client.rest.server import JOB_RETRIES, Record, Server, connect
from svgpcr_client.results.storage import ResultFolder, private_folder, shared_folder
from svgpcr_client.runner.context import JobContext
from svgpcr_client.runner.request import MapRequest
from svgpcr_client.runner.workspace import Workspace
from svgpcr_client.study.catalogue import study_folder
from svgpcr_client.study.folder import GirderStudy
from svgpcr_client.study.models import StoredModel, fetch_model, locate_model
from svgpcr_client.study.slide import locate_slide

Arguments = Mapping[str, str]


def run_task(name: str, arguments: Arguments, job: JobContext) -> None:
    url, token = arguments["girderApiUrl"], arguments["girderToken"]
    if url and token:
        server = Server(url, token, more_retries=JOB_RETRIES)
        job.at_close(Server(url, token).end_job_login)
    else:
        server = connect(url)
    server.seconds_left()
    with kept_alive(server):
        ENTRIES[name](server, arguments, job)


def run(server: Server, arguments: Arguments, job: JobContext) -> None:
    options = chosen(TrainOptions, arguments)
    request, workspace = _slide_job(server, arguments, job, corrections_apart=True)
    _map(workspace, workspace.refined(workspace.crowd_model(options)), request, arguments)


def refine(server: Server, arguments: Arguments, job: JobContext) -> None:
    if not re.fullmatch("[0-9a-f]{24}", arguments["session"]):
        raise OptionError("This task needs the viewer. Press Run SVGPCR there, and then Refine.")
    whole_slide = {"region": "", "slide_file": "", **arguments}
    request, workspace = _slide_job(server, whole_slide, job, corrections_apart=True)
    base = workspace.crowd_model(TrainOptions()).model

    from svgpcr_client.runner.live import serve

    serve(workspace, base, request.slide, arguments["session"])


def predict(server: Server, arguments: Arguments, job: JobContext) -> None:
    request, workspace = _slide_job(server, arguments, job)
    _map(workspace, _chosen_model(server, arguments), request, arguments)


def train(server: Server, arguments: Arguments, job: JobContext) -> None:
    options = chosen(TrainOptions, arguments)
    is_her_own = not chosen(ResultOptions, arguments).share
    workspace, shared = _study_job(server, arguments, job, corrections_apart=is_her_own)
    stored = _chosen_model(server, arguments) if arguments["model"] else workspace.trained(options)
    if shared:
        workspace.keep_model(stored.model, shared)
    elif (hers := workspace.refined(stored).model).corrections:
        workspace.keep_refinement(hers)


def evaluate(server: Server, arguments: Arguments, job: JobContext) -> None:
    options, training = chosen(EvaluateOptions, arguments), chosen(TrainOptions, arguments)
    workspace, shared = _study_job(server, arguments, job)
    found = workspace.survey(training.experts)

    from svgpcr.workflows.evaluate import saved_model, workflow

    given = found, options, training, workspace.run, workspace.cache, job.progress
    if arguments["model"]:
        evaluation = saved_model.evaluate(_chosen_model(server, arguments).model, *given)
    else:
        evaluation = workflow.evaluate(*given)
    for line in evaluation.summary().splitlines():
        job.say(line)
    workspace.keep("evaluation", evaluation.write, shared)


def measure(server: Server, arguments: Arguments, job: JobContext) -> None:
    options = chosen(MeasureOptions, arguments)
    workspace, shared = _study_job(server, arguments, job)

    from svgpcr_client.runner.table import keep_table

    keep_table(workspace, options, shared)


def suggest(server: Server, arguments: Arguments, job: JobContext) -> None:
    options, training = chosen(SuggestOptions, arguments), chosen(TrainOptions, arguments)
    workspace, shared = _study_job(server, arguments, job)

    from svgpcr_client.runner.suggestions import post_suggestions

    post_suggestions(workspace, options, training, shared)


ENTRIES: dict[str, Callable[[Server, Arguments, JobContext], None]] = {
    "RunSVGPCR": run,
    "RefineSVGPCR": refine,
    "TrainSVGPCR": train,
    "PredictSVGPCR": predict,
    "EvaluateSVGPCR": evaluate,
    "MeasureSVGPCR": measure,
    "SuggestSVGPCR": suggest,
}


def _chosen_model(server: Server, arguments: Arguments) -> StoredModel:
    return fetch_model(server, locate_model(server, arguments["model"]))


def _slide_job(
    server: Server, arguments: Arguments, job: JobContext, corrections_apart: bool = False
) -> tuple[MapRequest, Workspace]:
    item, path = locate_slide(server, arguments["slide"]), arguments["slide_file"]
    folder = study_folder(server, item["folderId"])
    workspace = _workspace(server, folder, arguments, job, corrections_apart)
    request = MapRequest.of(
        workspace.study.opened(item, Path(path) if path else None),
        arguments["region"],
        chosen(PredictOptions, arguments),
        chosen(LayerOptions, arguments),
        workspace.run,
    )
    request.check(server)
    return request, workspace


def _study_job(
    server: Server, arguments: Arguments, job: JobContext, corrections_apart: bool = False
) -> tuple[Workspace, ResultFolder | None]:
    """The workspace, and the folder to share a result in, if that is wanted."""
    folder = locate(server, arguments["study"], "folder")
    shared = shared_folder(server, folder) if chosen(ResultOptions, arguments).share else None
    return _workspace(server, folder, arguments, job, corrections_apart), shared


def _workspace(
    server: Server,
    folder: Record,
    arguments: Arguments,
    job: JobContext,
    corrections_apart: bool = False,
) -> Workspace:
    reading = chosen(SlideOptions, arguments)
    study = GirderStudy(
        server, folder, reading, skip_unscaled=True, corrections_apart=corrections_apart
    )
    return Workspace(study, private_folder(server), chosen(RunOptions, arguments), job)


def _map(
    workspace: Workspace, stored: StoredModel, request: MapRequest, arguments: Arguments
) -> None:
    from svgpcr_client.runner.maps import areas_metadata, legend, map_layers

    job, item = workspace.job, request.slide.item
    utc_offset = chosen(ClockOptions, arguments).utc_offset
    tissue_map, layers = map_layers(workspace, stored.model, request, utc_offset)
    for remark in tissue_map.remarks:
        job.warn(remark)
    if request.predict.probabilities:
        from svgpcr.maps.files import write_map

        workspace.keep("maps", partial(write_map, tissue_map, options=request.predict))
    job.progress("Storing the layers", 0.0)
    workspace.post(item, layers, request.layers.share, request=request.key(stored.file))
    if request.layers.metadata:
        workspace.private.server.put(f"item/{item['_id']}/metadata", areas_metadata(tissue_map))
    job.say(legend(tissue_map))
    job.progress("Storing the layers", 1.0)
