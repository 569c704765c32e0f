"""`svgpcr dsa`, and its commands that start no job."""

from pathlib import Path

import click

from svgpcr.options import SlideOptions, SuggestOptions, TrainOptions
from svgpcr_cli.arguments import output_folder
from svgpcr_cli.commands import dsa_jobs
from svgpcr_cli.commands.dsa_install import install
from svgpcr_cli.flags import with_options
from svgpcr_cli.terminal import progress_bars, warn
from svgpcr_client.options import DesignOptions


@click.group(commands=[install, *dsa_jobs.COMMANDS])
def dsa() -> None:
    """Work with a Digital Slide Archive.

    Set GIRDER_API_URL, and GIRDER_API_KEY or GIRDER_TOKEN. A FOLDER, SLIDE or MODEL is an id, a
    path such as /collection/Breast/Study, or its address in the browser.
    """


@dsa.command()
@click.argument("study", type=click.Path(path_type=Path))
@click.argument("folder")
def upload(study: Path, folder: str) -> None:
    """Copy a local STUDY into FOLDER, keeping who drew what."""
    from svgpcr_client import connect, upload_study

    with progress_bars() as progress:
        uploaded = upload_study(connect(), study, folder, progress)
    warn(uploaded.warnings)
    for name, item in uploaded.items.items():
        click.echo(f"{name}\t{item['_id']}")


@dsa.command()
@click.argument("source", metavar="JOB|SLIDE|FOLDER")
@output_folder("The folder to write into.")
def fetch(source: str, output: Path) -> None:
    """Download your layers, models, reports and tables."""
    from svgpcr_client import connect
    from svgpcr_client.fetch import fetch as download
    from svgpcr_client.places import locate

    server, found = connect(), False
    for path in download(server, locate(server, source, "folder", "item", "job"), output):
        click.echo(f"Wrote {path}")
        found = True
    if not found:
        raise click.ClickException(f"You have no results for {source}. Run a job first.")


@dsa.command()
@click.argument("folder")
@click.option("--plan", type=click.Path(path_type=Path), help="A plan.csv from `svgpcr suggest`.")
@click.option(
    "--annotator",
    "people",
    multiple=True,
    metavar="LOGIN",
    help="Without a plan, someone to give regions to. The default is the study's roster.",
)
@click.option(
    "--class",
    "classes",
    multiple=True,
    metavar="NAME",
    help="A class to offer. The default is those declared or drawn.",
)
@click.option("--allow-seen", is_flag=True, help="Go on though people can see others' work.")
@with_options("design", DesignOptions)
@with_options("each", SuggestOptions, "regions", "region_um")
@with_options("chance", TrainOptions, "seed")
@with_options("reading", SlideOptions)
def assign(
    folder: str,
    plan: Path | None,
    people: tuple[str, ...],
    classes: tuple[str, ...],
    allow_seen: bool,
    design: DesignOptions,
    each: SuggestOptions,
    chance: TrainOptions,
    reading: SlideOptions,
) -> None:
    """Give each annotator a blinded folder in FOLDER, with regions to annotate."""
    from svgpcr_client import connect
    from svgpcr_client.assign import folders as assigning
    from svgpcr_client.assign.plans import next_round, read_plan
    from svgpcr_client.places import locate
    from svgpcr_client.study.folder import GirderStudy

    server = connect()
    study = GirderStudy(server, locate(server, folder, "folder"), reading)
    if bool(plan) == bool(people or (not plan and study.config.roster)):
        raise click.UsageError("Give either --plan, or --annotator for each person.")
    team = people or study.config.roster
    with progress_bars() as progress:
        regions = (
            read_plan(plan)
            if plan
            else next_round(study, team, design.shared, each, chance.seed, progress)
        )
        assigned = assigning.assign(study, regions, classes, allow_seen, progress)
    site = server.api_url.removesuffix("api/v1")
    for one in assigned:
        click.echo(f"{one.login}\t{one.regions} region(s)\t{site}#folder/{one.folder['_id']}")


@dsa.command()
@click.option(
    "--older-than",
    "days",
    type=click.FloatRange(0, 36500),
    default=30,
    show_default=True,
    metavar="DAYS",
    help="Keep what was written more recently.",
)
@click.option("--all", "latest_too", is_flag=True, help="Take each study's latest model too.")
@click.option("--everyone", is_flag=True, help="As an admin, clean every account.")
@click.option("--dry-run", is_flag=True, help="Only list what would go.")
def clean(days: float, latest_too: bool, everyone: bool, dry_run: bool) -> None:
    """Remove old caches and models, and what failed jobs left. Layers stay."""
    from datetime import timedelta

    from svgpcr_client import connect
    from svgpcr_client.clean import outdated, private_folders

    server, freed_bytes = connect(), 0
    for results in private_folders(server, everyone):
        for item in outdated(results, timedelta(days), latest_too):
            if not dry_run:
                server.delete(f"item/{item['_id']}")
            freed_bytes += item["size"]
            click.echo(f"{item['name']}\t{item['size'] / 1e6:.1f} MB")
    click.echo(f"{'Would free' if dry_run else 'Freed'} {freed_bytes / 1e6:.1f} MB.")
