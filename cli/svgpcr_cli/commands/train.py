"""`svgpcr train`."""

from pathlib import Path

import click

from svgpcr.options import RunOptions, SlideOptions, TrainOptions
from svgpcr_cli.arguments import output_file
from svgpcr_cli.flags import with_options
from svgpcr_cli.studies import open_study
from svgpcr_cli.terminal import progress_bars, warn


@click.command()
@click.argument("study")
@output_file("The model file to write.")
@with_options("options", TrainOptions)
@with_options("reading", SlideOptions)
@with_options("run", RunOptions, "device", "precision", "weights")
def train(
    study: str, output: Path, options: TrainOptions, reading: SlideOptions, run: RunOptions
) -> None:
    """Learn a tissue classifier, and everyone's reliability, from STUDY.

    STUDY is a local folder or a Girder folder.
    """
    from svgpcr.study.survey import survey

    with progress_bars() as progress:
        surveyed = survey(open_study(study, reading), options.experts, progress)
        surveyed.require_trainable()

        from svgpcr.workflows import train as workflow

        model = workflow.train(surveyed, options, run, progress=progress)
    model.save(output)
    warn(model.crowd.warnings if model.crowd else ())
    click.echo(
        f"Wrote {output}: {', '.join(model.classes)}, learnt from {len(surveyed.annotators)} "
        f"annotator(s) on {len(surveyed.slides)} slide(s)."
    )
