"""`svgpcr suggest`."""

from pathlib import Path

import click

from svgpcr.options import RunOptions, SlideOptions, SuggestOptions
from svgpcr_cli.arguments import model_argument, output_folder
from svgpcr_cli.flags import with_options
from svgpcr_cli.studies import open_study
from svgpcr_cli.terminal import progress_bars, warn


@click.command()
@model_argument
@click.argument("study")
@output_folder("The folder for review.csv, plan.csv and their layers.")
@with_options("options", SuggestOptions)
@with_options("reading", SlideOptions)
@with_options("run", RunOptions, "device", "precision", "weights")
def suggest(
    model: Path,
    study: str,
    output: Path,
    options: SuggestOptions,
    reading: SlideOptions,
    run: RunOptions,
) -> None:
    """List the drawings in STUDY that MODEL doubts, and plan who annotates where next.

    STUDY is a local folder or a Girder folder.
    """
    from svgpcr.study.survey import survey
    from svgpcr.workflows.report import load_trained
    from svgpcr.workflows.suggest import workflow
    from svgpcr.workflows.suggest.results import suggestions_result

    suggestions_result(output).check()
    trained, opened = load_trained(model), open_study(study, reading)
    with progress_bars() as progress:
        surveyed = survey(opened, progress=progress)
        found = workflow.suggest(trained, surveyed, opened, options, run, progress=progress)
    reviews, plan, *_ = found.write(output)
    warn(found.warnings)
    click.echo(f"Wrote {reviews}: {len(found.reviews)} place(s) to review.")
    click.echo(f"Wrote {plan}: {len(found.plan)} region(s) to annotate.")
