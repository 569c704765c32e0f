"""Progress bars and messages for a terminal. Results go to stdout, and all of this to stderr."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import click

from svgpcr.progress import Progress

LOG_PAUSE_S = 10


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar, renamed for each stage. A log gets a line now and then instead."""
    if not sys.stderr.isatty():
        yield _log_lines()
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed}<{remaining}"
    with tqdm(total=1.0, bar_format=layout, leave=False, miniters=0) as bar:

        def show(stage: str, done: float) -> None:
            if stage != bar.desc:
                bar.set_description_str(stage, refresh=False)
                bar.reset()
            bar.update(done - bar.n)
            if done >= 1:  # Leaves a clean line for whatever is printed next.
                bar.clear()

        yield show


def _log_lines() -> Progress:
    """Speaks every few seconds, so a quick command, or a quick refusal, prints nothing extra."""
    last_s = time.monotonic()

    def show(stage: str, done: float) -> None:
        nonlocal last_s
        if time.monotonic() - last_s >= LOG_PAUSE_S:
            last_s = time.monotonic()
            click.echo(f"{stage}: {done:.0%}", err=True)

    return show


@contextmanager
def warnings_shown() -> Iterator[None]:
    """Shows what the library logs as the command's own warnings."""
    library, handler = logging.getLogger("svgpcr"), _Warnings(logging.WARNING)
    library.addHandler(handler)
    try:
        yield
    finally:
        library.removeHandler(handler)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn([record.getMessage()])


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        click.echo(f"Warning: {message}", err=True)
