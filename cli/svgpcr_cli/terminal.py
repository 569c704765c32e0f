"""Progress bars and messages for a terminal. Results go to stdout, and all of this to stderr."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import click

from svgpcr.progress import Progress


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar, renamed for each stage. In a log it is redrawn rarely."""
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed}<{remaining}"
    pause_s = 0.1 if sys.stderr.isatty() else 10
    with tqdm(total=1.0, bar_format=layout, leave=False, mininterval=pause_s, miniters=0) as bar:

        def show(stage: str, done: float) -> None:
            if stage != bar.desc:
                bar.set_description_str(stage, refresh=False)
                bar.reset()
            bar.update(done - bar.n)

        yield show


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        click.echo(f"Warning: {message}", err=True)
