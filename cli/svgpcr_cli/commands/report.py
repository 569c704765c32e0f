"""`svgpcr report`."""

from pathlib import Path

import click

from svgpcr_cli.arguments import model_argument, output_file


@click.command()
@model_argument
@output_file("The HTML file to write. Its tables go into a folder beside it.")
@click.option("--only", metavar="NAME", help="Write this annotator's feedback, naming nobody else.")
def report(model: Path, output: Path, only: str | None) -> None:
    """Write a page on whom to trust, and on the weak points of the study behind MODEL."""
    from svgpcr.workflows.report import load_trained, write_report

    page, *tables = write_report(load_trained(model), output, only)
    click.echo(f"Wrote {page}, and its figures as CSV in {tables[0].parent}.")
