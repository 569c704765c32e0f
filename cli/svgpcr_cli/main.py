"""The `svgpcr` command."""

import errno
import io
import sys
from importlib import import_module
from typing import Any

import click

from svgpcr import __version__
from svgpcr.errors import SvgpcrError
from svgpcr_cli.terminal import warnings_shown

COMMANDS = (
    *("demo", "check", "train", "predict", "measure", "evaluate"),
    *("consensus", "report", "suggest", "describe", "publish", "dsa"),
)


class Commands(click.Group):
    """Finds each command in the module of its name, and shows our errors as one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"svgpcr_cli.commands.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings_shown():
                return super().invoke(ctx)
        except SvgpcrError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            place = error.filename or "the temporary folder or the output folder"
            raise click.ClickException(f"There is no room for {place}. Free some space.") from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="svgpcr")
def main() -> None:
    """Learn tissue maps, and each annotator's reliability, from a crowd's outlines on slides."""
    from svgpcr.hardware import tune_process

    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
