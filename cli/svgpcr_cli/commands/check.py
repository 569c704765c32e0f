"""`svgpcr check`."""

import json

import click

from svgpcr.options import SlideOptions, TrainOptions
from svgpcr.tables import aligned
from svgpcr_cli.flags import with_options
from svgpcr_cli.studies import open_study
from svgpcr_cli.terminal import progress_bars, warn


@click.command()
@click.argument("study")
@click.option("--json", "as_json", is_flag=True, help="Print areas in base pixels, as JSON.")
@with_options("options", TrainOptions, "experts")
@with_options("reading", SlideOptions)
def check(study: str, as_json: bool, options: TrainOptions, reading: SlideOptions) -> None:
    """Show who drew how much of what in STUDY, and what was skipped."""
    from svgpcr.workflows.check import check as check_study

    opened = open_study(study, reading)
    with progress_bars() as progress:
        checked = check_study(opened, options.experts, progress)
    if as_json:
        warnings = [*checked.errors, *checked.warnings]
        click.echo(json.dumps({"slides": checked.areas_px(), "warnings": warnings}, indent=2))
    else:
        annotated, slides = len(checked.survey.slides), len(opened.slide_names)
        click.echo(f"{opened.name}: {annotated} of {slides} slide(s) annotated")
        if annotated:
            click.echo("\n" + aligned(checked.table()))
        warn(checked.warnings)
    for error in checked.errors:
        click.echo(f"Error: {error}", err=True)
    if checked.errors:
        raise click.exceptions.Exit(1)
