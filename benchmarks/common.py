"""What every benchmark needs: the data, a stopwatch, the real command, and tables."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")

DATA = Path(os.environ.get("SVGPCR_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    """What `work` returns, and the seconds that it took."""
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    peak_gb: float


def run_python(*arguments: object, python: str = sys.executable) -> Finished:
    """Runs Python in a process of its own, so that start-up and peak memory count."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen([python, *map(str, arguments)], stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            raise RuntimeError(f"{arguments} failed:\n{errors.read()}")
        return Finished(output.read(), seconds, usage.ru_maxrss * 1024 / 1e9)


def run_command(*arguments: object) -> Finished:
    """Runs `svgpcr` as a user would."""
    return run_python("-m", "svgpcr_cli", *arguments)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, with small numbers to three decimals and large ones whole."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(_shown, row)) + " |", flush=True)


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.{1 if abs(cell) >= 10 else 3}f}"
    return str(cell)
