"""`svgpcr demo`."""

import shlex
from pathlib import Path
from statistics import fmean

import click

from svgpcr.options import RunOptions
from svgpcr.tables import aligned
from svgpcr_cli.flags import with_options
from svgpcr_cli.terminal import progress_bars


@click.command()
@click.option(
    "-o",
    "--output",
    default="svgpcr-demo",
    show_default=True,
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    help="The folder for the study and the results.",
)
@with_options("run", RunOptions, "device", "precision", "weights")
def demo(output: Path, run: RunOptions) -> None:
    """Run the whole job on generated slides and a simulated crowd."""
    with progress_bars() as progress:
        progress("Starting", 0.0)

        from svgpcr.workflows import demo as workflow

        result = workflow.demo(output, run, progress)

    people = [["Annotator", "learnt", "true"]]
    people += [
        [name, *(f"{share:.0%}" for share in both)] for name, both in result.precision.items()
    ]
    errors = [abs(learnt - true) for learnt, true in result.precision.values()]
    methods = [["Method", *result.classes, "mean"]]
    for title, dice in result.dice.items():
        scores = [*(dice[name] for name in result.classes), fmean(dice.values())]
        methods.append([title, *(f"{score:.3f}" for score in scores)])
    study, evaluation = (shlex.quote(str(output / name)) for name in ("study", "evaluation"))
    click.echo(f"""\
{len(errors)} simulated annotators outlined generated slides. SVGPCR saw only their drawings.

How much of each person's drawing is right:

{aligned(people)}

Over these people, the mean error is {fmean(errors):.3f}.

Dice on a slide that nobody drew on:

{aligned(methods)}

Overlays:  {output / workflow.OVERVIEW}
Report:    {output / workflow.REPORT}
Try next:  svgpcr evaluate {study} -o {evaluation}""")
