"""Mapping slides as one job each, spread over the server's workers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.region import slicer_text
from svgpcr.errors import ServerError, SvgpcrError
from svgpcr.options import PredictOptions, RunOptions, SlideOptions, TrainOptions
from svgpcr.progress import Progress, silent
from svgpcr_client import jobs
from svgpcr_client.options import LayerOptions
from svgpcr_client.rest.server import Record, Server
from svgpcr_client.runner.request import MapRequest
from svgpcr_client.study.catalogue import study_folder
from svgpcr_client.study.folder import GirderStudy
from svgpcr_client.study.models import model_file, published_model


@dataclass(frozen=True)
class Started:
    """A slide and its job. Without a job it was mapped before, unless there is an `error`."""

    item: Record
    job_id: str | None = None
    error: str = ""


def slides_in(server: Server, folder: Record) -> list[Record]:
    """One item for each slide, and those that ought to be slides, so that they fail by name.

    The server's own batch jobs pass over subfolders, and report success whatever happens.
    """
    study = GirderStudy(server, folder)
    return [copies[0] for copies in study.copies.values()] + study.unviewable


def study_model(
    server: Server,
    folder_id: str,
    options: TrainOptions = TrainOptions(),
    run: RunOptions = RunOptions(),
    reading: SlideOptions = SlideOptions(),
    image: str | None = None,
    progress: Progress = silent,
) -> Record:
    """The model file that the button would use in this folder, from a training job if need be."""
    study = GirderStudy(server, study_folder(server, folder_id), reading, corrections_apart=True)
    published = published_model(study)
    if published and not any(one.areas for one in study.own_corrections()):
        return published
    parameters = {"study": study.folder["_id"], "model": published and published["_id"]}
    parameters |= jobs.parameters_of(options, run, reading)
    [job] = jobs.follow(server, [jobs.submit(server, "TrainSVGPCR", parameters, image)], progress)
    if not job.succeeded:
        raise ServerError(f"Training on {study.name} {job.state} (job {job.id}). {job.reason}")
    if published and not job.stored:  # Her corrections lie on glass.
        return published
    _, item_id = job.stored[-1]
    return model_file(server, server.get(f"item/{item_id}"))


def start_mapping(
    server: Server,
    slides: Sequence[Record],
    model: Record,
    region: BaseGeometry | None,
    predict: PredictOptions,
    layers: LayerOptions,
    run: RunOptions = RunOptions(),
    reading: SlideOptions = SlideOptions(),
    image: str | None = None,
    again: bool = False,
    from_file: bool = False,
) -> Iterator[Started]:
    """A job for each slide that this model and these options have not yet mapped.

    With `from_file` the worker mounts each slide's file or, where it cannot, downloads all of it.
    """
    numbers = slicer_text(region)

    @cache
    def study_of(folder_id: str) -> GirderStudy:
        return GirderStudy.around(server, folder_id, reading)

    for item in slides:
        try:
            slide = study_of(item["folderId"]).opened(item)
            request = MapRequest.of(slide, numbers, predict, layers, run)
            request.check(server)
        except SvgpcrError as error:
            yield Started(item, error=str(error))
            continue
        if not again and request.is_answered(server, model):
            yield Started(item)
            continue
        file_id = item["largeImage"]["fileId"]
        parameters = {
            "slide": file_id,
            "model": model["_id"],
            "region": None if region is None else list(map(float, numbers.split(","))),
            "slide_file": file_id if from_file else None,
            **jobs.parameters_of(predict, layers, run, reading),
        }
        yield Started(item, jobs.submit(server, "PredictSVGPCR", parameters, image))
