"""The image's entry point: `--list_cli`, `NAME --xml`, or `NAME` and its arguments."""

import json
import sys

import click

from svgpcr.errors import SvgpcrError
from svgpcr_cli.tasks.log import say
from svgpcr_cli.tasks.panels import TASKS


@click.group(invoke_without_command=True, no_args_is_help=True)
@click.option("--list_cli", is_flag=True, help="List the tasks, as JSON.")
def main(list_cli: bool) -> None:
    """The tasks that Digital Slide Archive runs. NAME --xml describes one."""
    if list_cli:
        click.echo(json.dumps({name: {"type": "python"} for name in TASKS}))


def _command(name: str) -> click.Command:
    def describe(context: click.Context, _: click.Parameter, wanted: bool) -> None:
        if wanted:
            click.echo(TASKS[name].xml())
            context.exit()

    def start(**arguments: str) -> None:
        from svgpcr_cli.tasks.entries import run_task

        try:
            run_task(name, arguments)
        except SvgpcrError as error:
            say(f"Error: {error}")
            sys.exit(1)

    xml = click.Option(
        ["--xml"], is_flag=True, is_eager=True, expose_value=False, callback=describe
    )
    parameters = [xml, *TASKS[name].click_parameters()]
    return click.Command(name, callback=start, params=parameters, help=TASKS[name].description)


for _name in TASKS:
    main.add_command(_command(_name))
