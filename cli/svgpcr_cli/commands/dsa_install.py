"""`svgpcr dsa install`."""

import click

from svgpcr_cli.terminal import progress_bars


@click.command()
@click.argument("image", default="svgpcr:latest")
@click.option("--pull", is_flag=True, help="Pull the image again, even if the server has it.")
def install(image: str, pull: bool) -> None:
    """Register IMAGE (svgpcr:latest) as an admin, and check that a job runs."""
    from svgpcr_client import connect, installation

    server = connect()
    with progress_bars() as progress:
        for line in installation.install(server, image, pull, progress):
            click.echo(line)
