"""Builds the project's Dockerfile. On the stack's own engine, that takes no image registry."""

import os
import shutil
import ssl
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from stack.engine import Engine
from stack.installs import HOME, PROJECT, installed, locked, run
from stack.processes import LOOPBACK, listens, running

IMAGE = f"svgpcr:local-{zlib.crc32(bytes(PROJECT)) % 1000}"
"""Checkouts share the engine, and each has an image of its own."""
BASE_IMAGE = "svgpcr-base:bookworm"
BASE_PYTHON = "3.11"
WHEELS_PORT = 28731
"""Fixed, because the address is a build argument: a new one would build the layers again."""


def build_image(engine: Engine) -> str:
    """Builds the image, or finds that nothing has changed, and returns its name."""
    build = ("build", "--network=host", "--force-rm", f"--tag={IMAGE}", PROJECT)
    print(f"Building {IMAGE}", file=sys.stderr, flush=True)
    with locked("image"):
        if not engine.is_ours:
            engine.docker(*build)
            return IMAGE
        _import_base(engine)
        _import_busybox(engine)
        with _served_torch() as torch:
            engine.docker(
                *build, f"--build-arg=BASE_IMAGE={BASE_IMAGE}", f"--build-arg=TORCH={torch}"
            )
        engine.docker("image", "prune", "--force", "--filter=until=24h")
    return IMAGE


@contextmanager
def _served_torch() -> Iterator[str]:
    """pip's arguments for the release of torch in use here, fetched with this machine's settings.

    The image then computes as the local command does, and gigabytes that pip has cached or finds
    on disk are not downloaded again.
    """
    pins = [f"{name}=={version(name)}" for name in ("torch", "torchvision")]
    download = ("download", f"--python-version={BASE_PYTHON}", "--only-binary=:all:", *pins)
    wheels = installed(
        "torch", str(pins), lambda folder: run(sys.executable, "-m", "pip", *download, "-d", folder)
    )
    serve = (sys.executable, "-m", "http.server", "-b", LOOPBACK, "-d", wheels, WHEELS_PORT)
    with running(serve, HOME / "wheels.log", lambda: listens(WHEELS_PORT)):
        yield f"{' '.join(pins)} --no-index --find-links=http://{LOOPBACK}:{WHEELS_PORT}/"


def _import_base(engine: Engine) -> None:
    """Debian with Python, and with this machine's certificates and settings for the model hub."""
    if engine.has_image(BASE_IMAGE):
        return
    bundle = "/etc/ssl/certs/ca-certificates.crt"
    settings = {name: value for name, value in os.environ.items() if name.startswith("HF_HUB_")}
    settings |= dict.fromkeys(("PIP_CERT", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"), bundle)
    with _importing(engine, BASE_IMAGE, settings) as root:
        packages = "--include=python3,python3-venv,ca-certificates"
        run("debootstrap", "--variant=minbase", packages, "bookworm", root)
        shutil.rmtree(root / "var" / "cache" / "apt")
        if trusted := ssl.get_default_verify_paths().cafile:
            shutil.copy(trusted, f"{root}{bundle}")


def _import_busybox(engine: Engine) -> None:
    """The worker cleans up after each job with this image. Debian's busybox-static will do."""
    if engine.has_image("busybox:latest"):
        return
    with _importing(engine, "busybox:latest", {}) as root:
        (root / "bin").mkdir()
        shutil.copy("/bin/busybox", root / "bin")
        for program in ("chmod", "sh"):
            (root / "bin" / program).symlink_to("busybox")


@contextmanager
def _importing(engine: Engine, name: str, settings: dict[str, str]) -> Iterator[Path]:
    """Yields an empty folder, which becomes the root of the image `name`."""
    settings = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", **settings}
    with tempfile.TemporaryDirectory(dir=HOME) as scratch:
        root, archive = Path(scratch, "root"), Path(scratch, "root.tar")
        root.mkdir()
        yield root
        run("tar", "--create", "--file", archive, "--directory", root, ".")
        changes = (f"--change=ENV {key}={value}" for key, value in settings.items())
        engine.docker("import", *changes, archive, name)
