"""The image's entry point: `--list_cli`, `NAME --xml`, or `NAME` and its arguments."""

import json
import sys
import traceback
from collections.abc import Mapping

import click

from svgpcr import __version__
from svgpcr.errors import SvgpcrError
from svgpcr.hardware import tune_process
from svgpcr_cli.tasks.log import job_on_stdout
from svgpcr_cli.tasks.panels import TASKS
from svgpcr_client.conventions.jobs import FINISHED, STARTED
from svgpcr_client.runner.context import Cancelled, JobContext

CANCELLED_STATUS = 143
"""As of a process that SIGTERM ends."""


@click.group(invoke_without_command=True, no_args_is_help=True)
@click.option("--list_cli", is_flag=True, help="List the tasks, as JSON.")
def main(list_cli: bool) -> None:
    """The tasks that Digital Slide Archive runs. NAME --xml describes one."""
    if list_cli:
        click.echo(json.dumps({name: {"type": "python"} for name in TASKS}))


def _run(name: str, arguments: Mapping[str, str], job: JobContext) -> int:
    """Returns the exit status. The log's last line says how the job ended."""
    job.say(f"{STARTED} {__version__}.")
    try:
        with job.running():
            tune_process()
            from svgpcr_cli.tasks.entries import run_task

            run_task(name, arguments, job)
    except (Cancelled, Exception) as error:
        if job.is_cancelled:
            return CANCELLED_STATUS
        job.say(f"Error: {_reason(error)}")
        return 1
    job.say(FINISHED)
    return 0


def _reason(error: BaseException) -> str:
    if isinstance(error, SvgpcrError):
        return str(error)
    traceback.print_exception(error)
    if isinstance(error, MemoryError):
        return "The worker ran out of memory. Map a smaller region, or tell an administrator."
    return (
        "SVGPCR met a fault that it did not expect. An administrator can see it in the job's log."
    )


def _command(name: str) -> click.Command:
    def describe(context: click.Context, _: click.Parameter, wanted: bool) -> None:
        if wanted:
            click.echo(TASKS[name].xml())
            context.exit()

    def start(**arguments: str) -> None:
        sys.exit(_run(name, arguments, click.get_current_context().obj or job_on_stdout()))

    xml = click.Option(
        ["--xml"], is_flag=True, is_eager=True, expose_value=False, callback=describe
    )
    parameters = [xml, *TASKS[name].click_parameters()]
    return click.Command(name, callback=start, params=parameters, help=TASKS[name].description)


for _name in TASKS:
    main.add_command(_command(_name))
