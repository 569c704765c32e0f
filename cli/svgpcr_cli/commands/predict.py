"""`svgpcr predict`."""

from functools import partial
from pathlib import Path

import click

from svgpcr.errors import SvgpcrError
from svgpcr.options import PredictOptions, RunOptions, SlideOptions
from svgpcr_cli.arguments import model_argument, output_folder, region_option
from svgpcr_cli.flags import with_options
from svgpcr_cli.studies import open_slide, slides_at
from svgpcr_cli.terminal import progress_bars, warn


@click.command()
@model_argument
@click.argument("slides", metavar="SLIDE...", nargs=-1, required=True)
@output_folder("The folder to write into.")
@region_option
@with_options("options", PredictOptions)
@with_options("reading", SlideOptions)
@with_options("run", RunOptions)
def predict(
    model: Path,
    slides: tuple[str, ...],
    output: Path,
    regions: tuple[str, ...],
    options: PredictOptions,
    reading: SlideOptions,
    run: RunOptions,
) -> None:
    """Map the tissue of each SLIDE with MODEL.

    A SLIDE is a local file, a Girder item, or a local folder, which stands for all its slides.
    """
    from svgpcr.annotations.region import read_region

    region, failed = read_region(regions), False
    openers = [partial(open_slide, one, reading) for place in slides for one in slides_at(place)]

    from svgpcr.trained.model import load_model
    from svgpcr.workflows import predict as workflow

    with progress_bars() as progress:
        for done in workflow.predict(
            load_model(model), openers, output, options, run, region, progress
        ):
            if isinstance(done, SvgpcrError):
                failed = True
                click.echo(f"Error: {done}", err=True)
            else:
                click.echo(f"Wrote {done.files[0]}: {done.tissue_map.areas}.")
                warn(done.tissue_map.remarks)
    if failed:
        raise SystemExit(1)
