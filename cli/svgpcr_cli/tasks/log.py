"""A job's log and progress bar, in the form that slicer_cli_web reads from stdout."""

import html
import re
import sys
import time

from svgpcr_client.runner.context import JobContext

PROGRESS_PAUSE_S = 0.5


def job_on_stdout() -> JobContext:
    return JobContext(say, ProgressBar())


def say(message: str) -> None:
    """One line, in which no name can pass for a tag or for another line."""
    _write(re.sub("<(?=/?filter-)", "< ", " ".join(message.splitlines())))


class ProgressBar:
    def __init__(self) -> None:
        self._stage, self._shown_at = "", 0.0

    def __call__(self, stage: str, done: float) -> None:
        if stage != self._stage or time.monotonic() - self._shown_at > PROGRESS_PAUSE_S:
            self._stage, self._shown_at = stage, time.monotonic()
            comment = html.escape(" ".join(stage.split()), quote=False)
            _write(
                f"<filter-comment>{comment}</filter-comment>"
                f"<filter-progress>{done:.3f}</filter-progress>"
            )


def _write(line: str) -> None:
    sys.stdout.write(line + "\n")  # One write: the worker parses each piece by itself.
    sys.stdout.flush()
