"""`svgpcr predict`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from svgpcr.options import PredictOptions, RunOptions, SlideOptions
from svgpcr_cli.arguments import model_argument, output_folder
from svgpcr_cli.flags import with_options
from svgpcr_cli.studies import open_slide
from svgpcr_cli.terminal import progress_bars, warn

if TYPE_CHECKING:
    from svgpcr.maps.tissue_map import TissueMap


@click.command()
@model_argument
@click.argument("slides", metavar="SLIDE...", nargs=-1, required=True)
@output_folder("The folder to write into.")
@click.option(
    "--region",
    default="-1,-1,-1,-1",
    metavar="NUMBERS",
    help="Map only left,top,width,height, or a polygon's x,y pairs, in base pixels.",
)
@with_options("options", PredictOptions)
@with_options("reading", SlideOptions)
@with_options("run", RunOptions)
def predict(
    model: Path,
    slides: tuple[str, ...],
    output: Path,
    region: str,
    options: PredictOptions,
    reading: SlideOptions,
    run: RunOptions,
) -> None:
    """Map the tissue of each SLIDE with MODEL."""
    from svgpcr.annotations.region import parse_region
    from svgpcr.trained.model import load_model
    from svgpcr.workflows import predict as workflow

    shape, openers = parse_region(region), [partial(open_slide, slide, reading) for slide in slides]
    failed = False
    with progress_bars() as progress:
        for outcome in workflow.predict(
            load_model(model), openers, output, options, run, shape, progress
        ):
            if outcome.tissue_map is None:
                failed = True
                click.echo(f"Error: {outcome.error}", err=True)
            else:
                _summarise(outcome.tissue_map, outcome.files[0])
    if failed:
        raise SystemExit(1)


def _summarise(tissue_map: "TissueMap", document: Path) -> None:
    areas = ", ".join(f"{name} {area:.4g} mm²" for name, area in tissue_map.areas_mm2.items())
    click.echo(f"Wrote {document}: {areas}.")
    warn(tissue_map.remarks)
