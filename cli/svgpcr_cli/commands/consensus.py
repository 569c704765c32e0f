"""`svgpcr consensus`."""

from pathlib import Path

import click

import svgpcr
from svgpcr.options import RunOptions, SlideOptions, TrainOptions
from svgpcr_cli.arguments import output_folder
from svgpcr_cli.flags import as_keywords, with_options
from svgpcr_cli.studies import open_model, open_study
from svgpcr_cli.terminal import progress_bars


@click.command()
@click.argument("study")
@output_folder("The folder for each slide's consensus, and the agreement tables.")
@click.option("--model", metavar="MODEL", help="Use this model of STUDY, and train nothing.")
@with_options("train", TrainOptions)
@with_options("reading", SlideOptions)
@with_options("run", RunOptions, "device", "precision", "weights")
def consensus(
    study: str,
    output: Path,
    model: str | None,
    train: TrainOptions,
    reading: SlideOptions,
    run: RunOptions,
) -> None:
    """Infer the truth on all that was drawn in STUDY, and count how well people agree.

    STUDY is a local folder or a Girder folder.
    """
    opened, keywords = open_study(study, reading), as_keywords(train, run)
    saved = None if model is None else open_model(model)
    with progress_bars() as progress:
        found = svgpcr.consensus(opened, model=saved, output=output, progress=progress, **keywords)
    click.echo(f"{found.summary()}\nWrote the maps, dice.csv and alpha.csv to {output}.")
