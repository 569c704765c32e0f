"""The `svgpcr dsa` commands that start, follow and cancel jobs."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import click

from svgpcr.options import (
    EvaluateOptions,
    MeasureOptions,
    Options,
    PredictOptions,
    RunOptions,
    SlideOptions,
    SuggestOptions,
    TrainOptions,
)
from svgpcr_cli.arguments import region_option
from svgpcr_cli.flags import with_options
from svgpcr_cli.terminal import progress_bars, warn
from svgpcr_client.options import LayerOptions, ResultOptions

if TYPE_CHECKING:
    from svgpcr_client.rest.server import Server

image_option = click.option("--image", help="The Docker image. The default is the newest.")
wait_option = click.option(
    "--wait/--no-wait", default=True, help="Follow the jobs, or only print their ids."
)
ALL_BUT_METHOD = [name for name in vars(TrainOptions()) if name != "method"]


@click.command()
@click.argument("target", metavar="SLIDE|FOLDER")
@click.option("--model", help="A model on the server. The default is the study's own.")
@region_option
@click.option("--again", is_flag=True, help="Also map the slides that are finished.")
@click.option(
    "--slide-file",
    "from_file",
    is_flag=True,
    help="Read each slide's file, which is faster where the workers can mount it.",
)
@image_option
@wait_option
@with_options("layers", LayerOptions)
@with_options("predict", PredictOptions)
@with_options("training", TrainOptions)
@with_options("reading", SlideOptions)
@with_options("running", RunOptions)
def run(
    target: str,
    model: str | None,
    regions: tuple[str, ...],
    again: bool,
    from_file: bool,
    image: str | None,
    wait: bool,
    layers: LayerOptions,
    predict: PredictOptions,
    training: TrainOptions,
    reading: SlideOptions,
    running: RunOptions,
) -> None:
    """Map a slide, or every slide in a folder, as one job each."""
    from svgpcr.annotations.region import read_region
    from svgpcr_client import batch, connect
    from svgpcr_client.places import locate
    from svgpcr_client.study.models import locate_model
    from svgpcr_client.study.slide import locate_slide

    region, server = read_region(regions or None), connect()
    found = locate(server, target, "folder", "item", "file")
    is_folder = found["_modelType"] == "folder"
    slides = batch.slides_in(server, found) if is_folder else [locate_slide(server, found["_id"])]
    if model:
        file = locate_model(server, model)
    else:
        folder_id = found["_id"] if is_folder else slides[0]["folderId"]
        with progress_bars() as progress:
            file = batch.study_model(server, folder_id, training, running, reading, image, progress)
    names, refused = {}, False
    for one in batch.start_mapping(
        server, slides, file, region, predict, layers, running, reading, image, again, from_file
    ):
        if one.job_id:
            names[one.job_id] = one.item["name"]
            _announce(one.job_id, one.item["name"], wait)
        else:
            refused |= bool(one.error)
            state = f"failed\t{one.error}" if one.error else "skipped\tIt is already mapped."
            click.echo(f"-\t{one.item['name']}\t{state}")
    if wait:
        _follow(server, names)
    if refused:
        raise SystemExit(1)


@click.command()
@click.argument("folder")
@image_option
@wait_option
@with_options("result", ResultOptions)
@with_options("training", TrainOptions)
@with_options("reading", SlideOptions)
@with_options("running", RunOptions)
def train(folder: str, image: str | None, wait: bool, **groups: Options) -> None:
    """Train on FOLDER in a job, which stores a model and its report."""
    _study_job("TrainSVGPCR", folder, image, wait, groups)


@click.command()
@click.argument("folder")
@click.option("--model", help="Score this model on the server, and train nothing.")
@image_option
@wait_option
@with_options("result", ResultOptions)
@with_options("comparing", EvaluateOptions)
@with_options("training", TrainOptions, *ALL_BUT_METHOD)
@with_options("reading", SlideOptions)
@with_options("running", RunOptions)
def evaluate(
    folder: str, model: str | None, image: str | None, wait: bool, **groups: Options
) -> None:
    """Compare the methods on FOLDER in a job, or score a saved model on it."""
    _study_job("EvaluateSVGPCR", folder, image, wait, groups, model)


@click.command()
@click.argument("folder")
@image_option
@wait_option
@with_options("result", ResultOptions)
@with_options("measuring", MeasureOptions)
def measure(folder: str, image: str | None, wait: bool, **groups: Options) -> None:
    """Make the table and contact sheet of the maps in FOLDER in a job."""
    _study_job("MeasureSVGPCR", folder, image, wait, groups)


@click.command()
@click.argument("folder")
@image_option
@wait_option
@with_options("result", ResultOptions)
@with_options("suggesting", SuggestOptions)
@with_options("training", TrainOptions)
@with_options("reading", SlideOptions)
@with_options("running", RunOptions)
def suggest(folder: str, image: str | None, wait: bool, **groups: Options) -> None:
    """Make a review queue and a work plan for FOLDER in a job."""
    _study_job("SuggestSVGPCR", folder, image, wait, groups)


@click.command()
@click.argument("jobs", metavar="JOB...", nargs=-1, required=True)
def follow(jobs: tuple[str, ...]) -> None:
    """Wait for jobs, and say how each ended."""
    from svgpcr_client import connect
    from svgpcr_client.places import locate

    server = connect()
    found = [locate(server, job, "job") for job in jobs]
    _follow(server, {job["_id"]: job["title"] for job in found})


@click.command()
@click.argument("jobs", metavar="JOB...", nargs=-1, required=True)
def cancel(jobs: tuple[str, ...]) -> None:
    """Stop jobs. One that is already storing its layers finishes that first."""
    from svgpcr_client import connect
    from svgpcr_client import jobs as running
    from svgpcr_client.places import locate

    server = connect()
    for job in jobs:
        running.cancel(server, locate(server, job, "job")["_id"])


COMMANDS = [run, train, evaluate, measure, suggest, follow, cancel]


def _study_job(
    task: str,
    address: str,
    image: str | None,
    wait: bool,
    groups: Mapping[str, Options],
    model: str | None = None,
) -> None:
    from svgpcr_client import connect, jobs
    from svgpcr_client.places import locate
    from svgpcr_client.study.models import locate_model

    server = connect()
    folder = locate(server, address, "folder")
    parameters = {"study": folder["_id"], **jobs.parameters_of(*groups.values())}
    parameters["model"] = model and locate_model(server, model)["_id"]
    job_id = jobs.submit(server, task, parameters, image)
    _announce(job_id, folder["name"], wait)
    if wait:
        _follow(server, {job_id: folder["name"]})


def _announce(job_id: str, name: str, wait: bool) -> None:
    """On stderr if its outcome will follow, so that stdout has one line a job."""
    click.echo(f"{job_id}\t{name}\tsubmitted", err=wait)


def _follow(server: "Server", names: Mapping[str, str]) -> None:
    from svgpcr_client import jobs

    with progress_bars() as progress:
        ended = jobs.follow(server, names, progress)
    warn(dict.fromkeys(warning for job in ended for warning in job.warnings))
    for job in ended:
        click.echo("\t".join(filter(None, (job.id, names[job.id], job.state, job.reason))))
    if not all(job.succeeded for job in ended):
        raise SystemExit(1)
