"""`python -m stack install|start|stop`, behind `make dsa-install`, `make dsa`, `make dsa-stop`."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import click

from stack import installs
from stack.dsa import running_dsa
from stack.engine import running_engine
from stack.girder import PASSWORD
from stack.image import build_image
from stack.study import load_study
from svgpcr.simulate.study import HELD_OUT, write_study

PID_FILE = installs.PROJECT / ".dsa" / "pid"
READY = "Stop it, which discards all that is in it, with `make dsa-stop`."


@click.group()
def main() -> None:
    """A local Digital Slide Archive."""


@main.command()
def install() -> None:
    """Installs and builds everything ahead of the tests, which would otherwise do it."""

    def image() -> None:
        with running_engine() as engine:
            build_image(engine)

    with ThreadPoolExecutor(1) as pool:
        building = pool.submit(image)
        installs.mongod()
        installs.web_client()
        installs.girder_programs(5)
        try:
            building.result()
        except installs.UnavailableError as error:
            click.echo(f"The image is not built. {error}", err=True)


@main.command()
def start() -> None:
    """Leaves `serve` running in the background, once it has shown its address."""
    if _serving():
        raise click.ClickException("It is running already. Stop it with `make dsa-stop`.")
    server = subprocess.Popen(
        [sys.executable, "-m", "stack", "serve"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    PID_FILE.parent.mkdir(exist_ok=True)
    PID_FILE.write_text(str(server.pid))
    for line in server.stdout or ():
        click.echo(line, nl=False)
        if READY in line:
            return
    sys.exit(server.wait())


@main.command()
def serve() -> None:
    """Runs the archive, with the demo study, until it is interrupted."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with running_dsa() as dsa:
        server = dsa.server
        dsa.register()
        demo = write_study(server.folder / "demo")
        study = load_study(server, "Demo study", demo.folder, demo.held_out)
        click.echo(
            f"\nOpen {server.viewer_url} and log in. Then open the slide "
            f"{server.viewer_url}#?image={study.slide_ids[HELD_OUT]} and press Run SVGPCR.\n"
            f"Simulated annotators: {', '.join(study.annotators)}. Administrator: admin.\n"
            f"Every password is '{PASSWORD}'. The logs are in {server.folder}.\n{READY}"
        )
        signal.pause()


@main.command()
def stop() -> None:
    """Stops what `start` left running."""
    if pid := _serving():
        os.kill(pid, signal.SIGTERM)
        while _serving():
            time.sleep(0.2)
    PID_FILE.unlink(missing_ok=True)
    click.echo("Stopped." if pid else "It is not running.")


def _serving() -> int | None:
    """The id of our server's process. After a restart, the recorded one may be another's."""
    with suppress(OSError):
        pid = int(PID_FILE.read_text())
        if b"stack\0serve" in Path(f"/proc/{pid}/cmdline").read_bytes():
            return pid
    return None


try:
    main()
except installs.StackError as error:
    sys.exit(f"Error: {error}")
