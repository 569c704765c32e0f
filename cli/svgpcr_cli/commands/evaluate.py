"""`svgpcr evaluate`."""

from pathlib import Path

import click

import svgpcr
from svgpcr.options import EvaluateOptions, RunOptions, SlideOptions, TrainOptions
from svgpcr_cli.arguments import output_folder
from svgpcr_cli.flags import as_keywords, with_options
from svgpcr_cli.studies import open_model, open_study
from svgpcr_cli.terminal import progress_bars


@click.command()
@click.argument("study")
@output_folder("The folder for the tables and figures.")
@click.option(
    "--model", metavar="MODEL", help="Score this saved model on all of STUDY, and train nothing."
)
@with_options("options", EvaluateOptions)
@with_options("train", TrainOptions, *(name for name in vars(TrainOptions()) if name != "method"))
@with_options("reading", SlideOptions)
@with_options("run", RunOptions, "device", "precision", "weights")
def evaluate(
    study: str,
    output: Path,
    model: str | None,
    options: EvaluateOptions,
    train: TrainOptions,
    reading: SlideOptions,
    run: RunOptions,
) -> None:
    """Compare the methods on held-out patients of STUDY, or score a saved model on it.

    STUDY is a local folder or a Girder folder.
    """
    opened, keywords = open_study(study, reading), as_keywords(options, train, run)
    saved = None if model is None else open_model(model)
    with progress_bars() as progress:
        found = svgpcr.evaluate(opened, model=saved, output=output, progress=progress, **keywords)
    click.echo(f"{found.summary()}\n\nWrote the tables and figures to {output}.")
