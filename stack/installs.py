"""Installs the stack's programs once, in the user's cache folder, keyed by what was asked for."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

PROJECT = Path(__file__).parents[1]
HOME = Path(os.environ.get("SVGPCR_STACK") or user_cache_path("svgpcr-stack"))


class StackError(Exception):
    """A part of the stack failed to install or to start."""


class UnavailableError(StackError):
    """This machine cannot run a part of the stack."""


def run(*command: object, env: Mapping[str, str] | None = None) -> str:
    """Runs a program to its end, and shows its output only if it fails."""
    words = list(map(str, command))
    finished = subprocess.run(
        words,
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if finished.returncode:
        raise StackError(f"{' '.join(words)} failed:\n{finished.stdout[-4000:]}")
    return finished.stdout


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Lets one process at a time do the work called `name`."""
    HOME.mkdir(parents=True, exist_ok=True)
    with (HOME / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def installed(name: str, recipe: str, install: Callable[[Path], object]) -> Path:
    """The folder that `install` fills, which is kept for as long as `recipe` stays the same."""
    folder = HOME / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:10]}"
    with locked(name):
        if not (folder / ".finished").exists():
            print(f"Installing {name} in {folder}", file=sys.stderr, flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            (folder / ".finished").touch()
    return folder


def conda_package(name: str, version: str) -> Path:
    """The folder with the programs of a package from conda-forge."""

    def install(folder: Path) -> None:
        tool = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if tool is None:
            raise UnavailableError(f"Install {name} {version}, or micromamba or conda to fetch it.")
        channel = ("--override-channels", "-c", "conda-forge")
        run(tool, "create", "-qy", "-p", folder, *channel, f"{name}={version}")

    return installed(name, version, install) / "bin"


def mongod() -> Path:
    return Path(shutil.which("mongod") or conda_package("mongodb", "8") / "mongod")


def redis_server() -> Path:
    return Path(shutil.which("redis-server") or conda_package("redis-server", "7") / "redis-server")


def girder_programs(version: int) -> Path:
    """The programs of a virtual environment with Girder, its plugins and its worker."""
    requirements = PROJECT / "stack" / "requirements" / f"girder{version}.txt"

    def install(folder: Path) -> None:
        run(sys.executable, "-m", "venv", folder)
        run(folder / "bin" / "pip", "install", "--no-deps", "--no-compile", "-r", requirements)

    return installed(f"girder{version}", sys.version + requirements.read_text(), install) / "bin"


def web_client() -> Path:
    """Builds Girder 3's pages, HistomicsUI among them, and returns its static root."""
    programs = girder_programs(3)

    def build(folder: Path) -> None:
        # With a newer Node.js the build reports success, and the pages are broken.
        path = os.pathsep.join(map(str, (conda_package("nodejs", "14"), programs, os.defpath)))
        run(programs / "girder", "build", env={"PATH": path, "npm_config_ignore_scripts": "true"})
        run(programs / "girder", "build", "--no-reinstall", env={"PATH": path})
        folder.symlink_to(programs.parent / "share" / "girder" / "static")

    return installed("web-client", str(programs), build)
