"""What every benchmark needs: the data, a stopwatch, the real command, and tables."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")

DATA = Path(os.environ.get("SVGPCR_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
processor = usage.ru_utime + usage.ru_stime
print("", time.perf_counter() - start, usage.ru_maxrss, processor, file=sys.stderr)
sys.exit(status != 0)
"""
"""A child's peak memory starts from its parent's, so the parent has to be a small process."""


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
    processor_seconds: float


def run_python(*arguments: object, python: str = sys.executable) -> Finished:
    """Runs Python in a process of its own, so that start-up and peak memory count."""
    command = [sys.executable, "-S", "-c", LAUNCHER, python, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:\n{done.stderr}")
    seconds, peak_kib, processor_seconds = map(float, done.stderr.split()[-3:])
    return Finished(done.stdout, seconds, peak_kib * 1024 / 1e9, processor_seconds)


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
