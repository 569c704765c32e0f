"""A Docker engine of the stack's own, which leaves the host's networking and images alone."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from stack.installs import HOME, StackError, UnavailableError, locked, run
from stack.processes import listens, running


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
    """The engine that SVGPCR_DOCKER_HOST names, or else ours, started unless it is running."""
    if host := os.environ.get("SVGPCR_DOCKER_HOST"):
        yield Engine(host, is_ours=False)
        return
    socket = HOME / "docker.sock"
    with ExitStack() as started:
        with locked("docker"):
            if not listens(socket):
                started.enter_context(_dockerd())
        yield Engine(f"unix://{socket}", is_ours=True)


@contextmanager
def _dockerd() -> Iterator[None]:
    if os.geteuid() or not shutil.which("dockerd"):
        raise UnavailableError(
            "Starting a Docker engine takes root and dockerd. "
            "To use a running one, set SVGPCR_DOCKER_HOST to its address."
        )
    log, exec_root = HOME / "dockerd.log", HOME / "docker-exec"
    command = [
        "dockerd",
        f"--host=unix://{HOME / 'docker.sock'}",
        f"--data-root={HOME / 'docker'}",
        f"--exec-root={exec_root}",
        f"--pidfile={HOME / 'docker.pid'}",
        *("--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"),
    ]
    with ExitStack() as started:
        unmount = ["umount", "--quiet", exec_root / "netns" / "default"]
        started.callback(subprocess.run, unmount, capture_output=True)
        try:
            started.enter_context(running(command, log, lambda: "API listen on" in log.read_text()))
        except StackError as error:
            raise UnavailableError(str(error)) from error
        yield
