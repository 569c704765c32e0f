"""`svgpcr describe`."""

import json

import click

import svgpcr
from svgpcr_cli.studies import open_model


@click.command()
@click.argument("model")
@click.option("--json", "as_json", is_flag=True, help="Print the same facts as JSON.")
def describe(model: str, as_json: bool) -> None:
    """Say what MODEL is, with a paragraph for a paper's methods.

    MODEL is a local file or a Girder file. No person or slide is named.
    """
    description = svgpcr.describe(open_model(model))
    click.echo(json.dumps(description.to_dict(), indent=2) if as_json else str(description))
