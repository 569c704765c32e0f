"""The paths that several commands take."""

from collections.abc import Callable
from pathlib import Path

import click

from svgpcr.errors import OutputError
from svgpcr_cli.flags import Command

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, writable=True, path_type=Path)

model_argument = click.argument("model", type=FILE)


def output_file(help: str) -> Callable[[Command], Command]:
    return click.option("-o", "--output", required=True, type=FILE, help=help)


def output_folder(help: str) -> Callable[[Command], Command]:
    return click.option("-o", "--output", required=True, type=FOLDER, help=help)


def refuse_to_replace(model: Path, output: Path) -> None:
    if output.exists() and model.exists() and output.samefile(model):
        raise OutputError(
            f"{output} is the model itself, whose record of the annotators would be lost. "
            "Choose another name with -o."
        )
