"""`svgpcr publish`."""

from pathlib import Path

import click

from svgpcr_cli.arguments import model_argument, output_file, refuse_to_replace


@click.command()
@model_argument
@output_file("The published model file to write.")
def publish(model: Path, output: Path) -> None:
    """Copy MODEL with nothing in it about any person or slide. It maps slides just the same."""
    refuse_to_replace(model, output)

    from svgpcr.trained.model import load_model

    published = load_model(model).anonymous()
    published.save(output)
    click.echo(
        f"Wrote {output}. The only names in it are its classes: {', '.join(published.classes)}."
    )
