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

    people, errors = [["Annotator", *result.classes]], []
    for person, true in result.true.items():
        pairs = zip(result.learnt[person].diagonal(), true.diagonal(), strict=True)
        people.append([person, *(f"{learnt:.2f} ({real:.2f})" for learnt, real in pairs)])
        errors.append(abs(result.learnt[person] - true).mean())
    methods = [["Method", *result.classes, "mean"]]
    for title, dice in result.dice.items():
        scores = [*(dice[name] for name in result.classes), fmean(dice.values())]
        methods.append([title, *(f"{score:.3f}" for score in scores)])
    study, evaluation = (shlex.quote(str(output / name)) for name in ("study", "evaluation"))
    click.echo(f"""\
{len(result.true)} simulated annotators outlined generated slides. SVGPCR saw only their drawings.

Reliability: how much of each class a person labels rightly, as learnt (and in truth).

{aligned(people)}

Over the whole confusion matrices, the mean error is {fmean(errors):.3f}.

Dice on a slide that nobody drew on:

{aligned(methods)}

Overlays:  {output / workflow.OVERVIEW}
Report:    {output / workflow.REPORT}
Try next:  svgpcr evaluate {study} -o {evaluation}""")
