"""The arguments that several commands take."""

from collections.abc import Callable
from pathlib import Path

import click

from svgpcr_cli.flags import Command

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, writable=True, path_type=Path)

model_argument = click.argument("model", type=FILE)
region_option = click.option(
    "--region",
    "regions",
    multiple=True,
    metavar="NUMBERS|FILE",
    help="Map only left,top,width,height, a polygon's x,y pairs, or the shapes in a GeoJSON file, "
    "in base pixels. It may be repeated.",
)


def output_file(help: str) -> Callable[[Command], Command]:
    return click.option("-o", "--output", required=True, type=FILE, help=help)


def output_folder(help: str) -> Callable[[Command], Command]:
    return click.option("-o", "--output", required=True, type=FOLDER, help=help)
