"""`svgpcr train`."""

from pathlib import Path

import click

import svgpcr
from svgpcr.display import significant
from svgpcr.options import RunOptions, SlideOptions, TrainOptions
from svgpcr_cli.arguments import output_file
from svgpcr_cli.flags import as_keywords, with_options
from svgpcr_cli.studies import open_study
from svgpcr_cli.terminal import progress_bars


@click.command()
@click.argument("study")
@output_file("The model file to write.")
@click.option(
    "--corrections",
    metavar="PERSON",
    help="Whose corrections the maps follow and learn from. Without it, they are ordinary votes.",
)
@with_options("options", TrainOptions)
@with_options("reading", SlideOptions)
@with_options("run", RunOptions, "device", "precision", "weights")
def train(
    study: str,
    output: Path,
    corrections: str | None,
    options: TrainOptions,
    reading: SlideOptions,
    run: RunOptions,
) -> None:
    """Learn a tissue classifier, and everyone's reliability, from STUDY.

    STUDY is a local folder or a Girder folder.
    """
    opened, keywords = open_study(study, reading), as_keywords(options, run)
    with progress_bars() as progress:
        model = svgpcr.train(
            opened, corrections=corrections, output=output, progress=progress, **keywords
        )
    summary = f"Wrote {output}: {', '.join(model.classes)}"
    if crowd := model.crowd:
        summary += (
            f", learnt from {len(model.annotators)} annotator(s) on "
            f"{len({work.slide for work in crowd.work})} slide(s), using "
            f"{significant(100 * (crowd.used_share or 0), 2)}% of the drawn area"
        )
    followed = f" It follows the corrections of {corrections}." if model.corrections else ""
    click.echo(f"{summary}.{followed}")
