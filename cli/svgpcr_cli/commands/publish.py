"""`svgpcr publish`."""

from pathlib import Path

import click

from svgpcr.output import refuse_to_replace
from svgpcr_cli.arguments import model_argument, output_file


@click.command()
@model_argument
@output_file("The published model file to write.")
def publish(model: Path, output: Path) -> None:
    """Copy MODEL with nothing in it about any person or slide. It maps slides just the same."""
    from svgpcr.trained.model import load_model

    def is_published(path: Path) -> bool:
        """To replace any other model would lose its annotators or corrections."""
        earlier = load_model(path)
        return not (earlier.crowd or earlier.corrections)

    refuse_to_replace([output], is_published)
    published = load_model(model).anonymous()
    published.save(output)
    click.echo(
        f"Wrote {output}. The only names in it are its classes: {', '.join(published.classes)}."
    )
