"""`svgpcr publish`."""

from pathlib import Path

import click

from svgpcr.errors import OutputError
from svgpcr_cli.arguments import model_argument, output_file


@click.command()
@model_argument
@output_file("The published model file to write.")
def publish(model: Path, output: Path) -> None:
    """Copy MODEL with nothing in it about any person or slide. It maps slides just the same."""
    if output.exists() and model.exists() and output.samefile(model):
        raise OutputError(
            f"{output} is the model itself, whose record of the annotators would be lost. "
            "Choose another name with -o."
        )

    from svgpcr.trained.model import load_model

    published = load_model(model).anonymous()
    published.save(output)
    click.echo(
        f"Wrote {output}. The only names in it are its classes: {', '.join(published.classes)}."
    )
