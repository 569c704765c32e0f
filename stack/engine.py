"""A Docker engine of the stack's own, which leaves the host's networking and images alone."""

import fcntl
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from stack.installs import HOME, StackError, UnavailableError, locked, run
from stack.processes import listens, start, wait_until

SOCKET, PID_FILE, EXEC_ROOT = HOME / "docker.sock", HOME / "docker.pid", HOME / "docker-exec"


@dataclass(frozen=True)
class Engine:
    host: str
    """Its address, as in DOCKER_HOST."""
    is_ours: bool

    def docker(self, *arguments: object) -> str:
        # The classic builder needs no plugin.
        return run("docker", "--host", self.host, *arguments, env={"DOCKER_BUILDKIT": "0"})

    def has_image(self, name: str) -> bool:
        return bool(self.docker("images", "--quiet", name))


@contextmanager
def running_engine() -> Iterator[Engine]:
    """The engine that SVGPCR_DOCKER_HOST names, or else ours.

    Runs share ours, for its built layers: the first to come starts it, and the last stops it.
    """
    if host := os.environ.get("SVGPCR_DOCKER_HOST"):
        yield Engine(host, is_ours=False)
        return
    with locked("docker"):
        if not listens(SOCKET):
            _start()
        in_use = (HOME / "docker-users.lock").open("w")
        fcntl.flock(in_use, fcntl.LOCK_SH)
    try:
        yield Engine(f"unix://{SOCKET}", is_ours=True)
    finally:
        with locked("docker"), in_use, suppress(BlockingIOError):
            fcntl.flock(in_use, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _stop()


def _start() -> None:
    if os.geteuid() or not shutil.which("dockerd"):
        raise UnavailableError(
            "Starting a Docker engine takes root and dockerd. "
            "To use a running one, set SVGPCR_DOCKER_HOST to its address."
        )
    command = (
        *("dockerd", f"--host=unix://{SOCKET}", f"--pidfile={PID_FILE}"),
        *(f"--data-root={HOME / 'docker'}", f"--exec-root={EXEC_ROOT}"),
        *("--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"),
    )
    log = HOME / "dockerd.log"
    try:
        start(command, log, lambda: "API listen on" in log.read_text())
    except StackError as error:
        raise UnavailableError(str(error)) from error


def _stop() -> None:
    os.kill(int(PID_FILE.read_text()), signal.SIGTERM)
    with suppress(StackError):
        wait_until(lambda: not PID_FILE.exists(), "Docker to stop")
    subprocess.run(["umount", EXEC_ROOT / "netns" / "default"], capture_output=True)
