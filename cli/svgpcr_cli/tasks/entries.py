"""What each task does. Torch is imported only once the request is known to be sound."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from svgpcr.options import (
    EvaluateOptions,
    PredictOptions,
    RunOptions,
    SlideOptions,
    SuggestOptions,
    TrainOptions,
)
from svgpcr_cli.tasks.cancel import UNINTERRUPTED
from svgpcr_cli.tasks.log import ProgressBar, say
from svgpcr_cli.tasks.parameters import chosen
from svgpcr_client.options import LayerOptions, ResultOptions
from svgpcr_client.places import locate, model_file
from svgpcr_client.rest.login import kept_alive
from svgpcr_client.rest.server import Record, Server, connect
from svgpcr_client.results.layers import Layer, post_layers
from svgpcr_client.results.storage import Shelf, private_shelf, shared_shelf
from svgpcr_client.runner.request import MapRequest
from svgpcr_client.runner.workspace import StoredModel, Workspace, fetch_model
from svgpcr_client.study.catalogue import study_folder
from svgpcr_client.study.folder import GirderStudy
from svgpcr_client.study.slide import GirderSlide, locate_slide

Arguments = Mapping[str, str]


def run_task(name: str, arguments: Arguments) -> None:
    url, token = arguments["girderApiUrl"], arguments["girderToken"]
    server = Server(url, token) if url and token else connect(url)
    server.seconds_left()
    with kept_alive(server):
        ENTRIES[name](server, arguments)


def run(server: Server, arguments: Arguments) -> None:
    options = chosen(TrainOptions, arguments)
    request, workspace = _slide_job(server, arguments)
    if published := workspace.study.published_model():
        say(f"svgpcr.yaml names the model {published['name']}, so nothing is trained.")
        stored = fetch_model(server, published)
    else:
        stored = _trained(workspace, options)
    _map(workspace, stored, request)


def predict(server: Server, arguments: Arguments) -> None:
    request, workspace = _slide_job(server, arguments)
    file = model_file(server, locate(server, arguments["model"], "file", "item"))
    _map(workspace, fetch_model(server, file), request)


def train(server: Server, arguments: Arguments) -> None:
    options = chosen(TrainOptions, arguments)
    workspace, shelf = _study_job(server, arguments)
    model = _trained(workspace, options).model
    if shelf is not workspace.private:
        _report("model", workspace.keep_model(model, shelf)["_id"])


def evaluate(server: Server, arguments: Arguments) -> None:
    options, training = chosen(EvaluateOptions, arguments), chosen(TrainOptions, arguments)
    workspace, shelf = _study_job(server, arguments)
    found = workspace.survey(training.experts)

    from svgpcr.workflows.evaluate import workflow

    evaluation = workflow.evaluate(
        found, options, training, workspace.run, workspace.cache, workspace.progress
    )
    for line in evaluation.summary().splitlines():
        say(line)
    _report("evaluation", workspace.keep("evaluation", evaluation.write, shelf)["_id"])


def suggest(server: Server, arguments: Arguments) -> None:
    options, training = chosen(SuggestOptions, arguments), chosen(TrainOptions, arguments)
    workspace, shelf = _study_job(server, arguments)
    model, study = _trained(workspace, training).model, workspace.study

    from svgpcr.workflows.suggest import workflow
    from svgpcr.workflows.suggest.results import LAYERS

    found = workspace.survey(training.experts)
    suggestions = workflow.suggest(
        model, found, study, options, workspace.run, workspace.cache, workspace.progress
    )
    for warning in suggestions.warnings:
        workspace.warn(warning)
    _report("suggestions", workspace.keep("suggestions", suggestions.write, shelf)["_id"])
    documents, share = suggestions.layers(), shelf is not workspace.private
    for name in study.slide_names:
        layers = [Layer(document) for document in documents.get(name, ())]
        _post(workspace, study.slide(name).item, layers, share, tuple(LAYERS))


ENTRIES: dict[str, Callable[[Server, Arguments], None]] = {
    "RunSVGPCR": run,
    "TrainSVGPCR": train,
    "PredictSVGPCR": predict,
    "EvaluateSVGPCR": evaluate,
    "SuggestSVGPCR": suggest,
}


def _slide_job(server: Server, arguments: Arguments) -> tuple[MapRequest, Workspace]:
    item, path = locate_slide(server, arguments["slide"]), arguments["slide_file"]
    request = MapRequest.of(
        GirderSlide(server, item, chosen(SlideOptions, arguments), Path(path) if path else None),
        arguments["region"],
        chosen(PredictOptions, arguments),
        chosen(LayerOptions, arguments),
        chosen(RunOptions, arguments),
    )
    request.check(server)
    return request, _workspace(server, study_folder(server, item["folderId"]), arguments)


def _study_job(server: Server, arguments: Arguments) -> tuple[Workspace, Shelf]:
    folder = locate(server, arguments["study"], "folder")
    workspace, share = _workspace(server, folder, arguments), chosen(ResultOptions, arguments).share
    return workspace, shared_shelf(server, folder) if share else workspace.private


def _workspace(server: Server, folder: Record, arguments: Arguments) -> Workspace:
    study, options = (
        GirderStudy(server, folder, chosen(SlideOptions, arguments)),
        chosen(RunOptions, arguments),
    )
    return Workspace(study, private_shelf(server), options, ProgressBar(), say)


def _trained(workspace: Workspace, options: TrainOptions) -> StoredModel:
    stored, item = workspace.trained(options)
    _report("model", item["_id"])
    return stored


def _map(workspace: Workspace, stored: StoredModel, request: MapRequest) -> None:
    from svgpcr_client.runner.maps import areas_metadata, map_layers

    tissue_map, layers = map_layers(workspace, stored.model, request)
    item = request.slide.item
    for remark in tissue_map.remarks:
        workspace.warn(remark)
    if request.predict.probabilities:
        from svgpcr.maps.files import write_map

        write = partial(write_map, tissue_map, options=request.predict)
        _report("maps", workspace.keep("maps", write, workspace.private)["_id"])
    workspace.progress("Storing the layers", 0.0)
    _post(workspace, item, layers, request.layers.share, request=request.key(stored.file))
    if request.layers.metadata:
        workspace.private.server.put(f"item/{item['_id']}/metadata", areas_metadata(tissue_map))
    workspace.progress("Storing the layers", 1.0)


def _post(
    workspace: Workspace,
    item: Record,
    layers: list[Layer],
    share: bool,
    replaced_kinds: tuple[str, ...] = (),
    **notes: str,
) -> None:
    with UNINTERRUPTED:
        for layer_id in post_layers(
            workspace.private, item, layers, share, replaced_kinds, **notes
        ):
            _report("layer", layer_id)


def _report(kind: str, stored_id: str) -> None:
    """`svgpcr dsa` reads these lines from the job's log."""
    say(f"Stored {kind} {stored_id}")
