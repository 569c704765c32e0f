"""Starts a server as a child process, waits until it answers, and stops it by its id."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from stack.installs import StackError

Found = TypeVar("Found")

LOOPBACK = "127.0.0.1"
PATIENCE_S = 180


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def listens(address: int | Path) -> bool:
    """Whether something accepts connections on a loopback port, or on a socket file."""
    is_port = isinstance(address, int)
    with socket.socket(socket.AF_INET if is_port else socket.AF_UNIX) as probe:
        return probe.connect_ex((LOOPBACK, address) if is_port else str(address)) == 0


def wait_until(holds: Callable[[], Found | None], what: str) -> Found:
    """Asks until there is an answer."""
    deadline = time.monotonic() + PATIENCE_S
    while not (found := holds()):
        if time.monotonic() > deadline:
            raise StackError(f"Waited {PATIENCE_S} s in vain for {what}.")
        time.sleep(0.05)
    return found


def start(
    command: Sequence[object],
    log: Path,
    ready: Callable[[], bool],
    env: Mapping[str, str] | None = None,
) -> subprocess.Popen[bytes]:
    """Starts `command`, with its output in `log`, and returns once it is `ready`."""
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=log.parent,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
    try:
        deadline = time.monotonic() + PATIENCE_S
        while not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise StackError(f"{log.stem} did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.1)
    except BaseException:
        _stop(process)
        raise
    return process


class Service:
    """A running server, which can be taken down for a while."""

    def __init__(self, start: Callable[[], subprocess.Popen[bytes]]) -> None:
        self._start = start
        self.process = start()

    @contextmanager
    def down(self, killed: bool = False) -> Iterator[None]:
        """A `killed` server gets no chance to tidy up, as when its machine fails."""
        if killed:
            os.killpg(self.process.pid, signal.SIGKILL)
        _stop(self.process)
        try:
            yield
        finally:
            self.process = self._start()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        os.killpg(self.process.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.killpg(self.process.pid, signal.SIGCONT)


@contextmanager
def running(
    command: Sequence[object],
    log: Path,
    ready: Callable[[], bool],
    env: Mapping[str, str] | None = None,
) -> Iterator[Service]:
    """As `start`, for as long as the block lasts."""
    service = Service(lambda: start(command, log, ready, env))
    try:
        yield service
    finally:
        _stop(service.process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(20)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
