"""`svgpcr measure`."""

from pathlib import Path

import click

import svgpcr
from svgpcr.options import MeasureOptions, SlideOptions
from svgpcr_cli.arguments import output_file
from svgpcr_cli.flags import with_options
from svgpcr_cli.studies import open_maps, open_study
from svgpcr_cli.terminal import progress_bars


@click.command()
@click.argument("maps", nargs=-1, required=True)
@output_file("The CSV file to write. The contact sheet goes beside it.")
@with_options("options", MeasureOptions)
@click.option("--study", metavar="STUDY", help="The study that holds the drawings and patients.")
@click.option(
    "--evaluation",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder that `evaluate` wrote. Its errors give each share an interval.",
)
@click.option("--sheet/--no-sheet", default=True, help="Whether to write the contact sheet.")
def measure(
    maps: tuple[str, ...],
    output: Path,
    options: MeasureOptions,
    study: str | None,
    evaluation: Path | None,
    sheet: bool,
) -> None:
    """Write one table of the areas, shares and verdicts of MAPS.

    MAPS is a folder that `predict` wrote, some of its .json files, or a Girder folder.
    """
    with progress_bars() as progress:
        measured = svgpcr.measure(
            [one for place in maps for one in open_maps(place)],
            within=options.within,
            ratios=options.ratios,
            study=None if study is None else open_study(study, SlideOptions()),
            evaluation=evaluation,
            output=output,
            sheet=sheet,
            progress=progress,
        )
    click.echo(f"Wrote {output}: {measured}.")
    if sheet:
        click.echo(f"Contact sheet: {output.with_suffix('.html')}")
