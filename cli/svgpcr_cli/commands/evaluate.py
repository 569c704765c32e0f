"""`svgpcr evaluate`."""

from pathlib import Path

import click

from svgpcr.options import EvaluateOptions, RunOptions, SlideOptions, TrainOptions
from svgpcr_cli.arguments import output_folder
from svgpcr_cli.flags import with_options
from svgpcr_cli.studies import open_study
from svgpcr_cli.terminal import progress_bars, warn


@click.command()
@click.argument("study")
@output_folder("The folder for the tables and figures.")
@with_options("options", EvaluateOptions)
@with_options("train", TrainOptions, "recipe", "experts", "seed", "engine", "backbone", "stain")
@with_options("reading", SlideOptions)
@with_options("run", RunOptions, "device", "precision", "weights")
def evaluate(
    study: str,
    output: Path,
    options: EvaluateOptions,
    train: TrainOptions,
    reading: SlideOptions,
    run: RunOptions,
) -> None:
    """Compare the methods on held-out parts of STUDY.

    STUDY is a local folder or a Girder folder.
    """
    from svgpcr.study.survey import survey

    with progress_bars() as progress:
        surveyed = survey(open_study(study, reading), train.experts, progress)
        surveyed.require_trainable()

        from svgpcr.workflows.evaluate import workflow

        evaluation = workflow.evaluate(surveyed, options, train, run, progress=progress)
    evaluation.write(output)
    warn(surveyed.warnings)
    click.echo(f"{evaluation.summary()}\n\nWrote the tables and figures to {output}.")
