"""The whole Digital Slide Archive: Girder 3 with HistomicsUI, workers, Docker and our image."""

import json
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from stack import installs
from stack.engine import Engine, running_engine
from stack.girder import Server, running_girder
from stack.image import build_image
from stack.processes import Service, running, wait_until
from svgpcr_client.conventions.jobs import STARTED
from svgpcr_client.installation import register_image
from svgpcr_client.rest.server import Server as Connection

WORKERS = ("first", "second")


@dataclass(frozen=True)
class Dsa:
    server: Server
    engine: Engine
    image: str
    """Built, and not yet registered."""
    workers: Mapping[str, Service]

    def register(self) -> None:
        register_image(Connection(self.server.api_url, self.server.admin.token), self.image)

    def running_jobs(self) -> list[str]:
        """The ids of the containers that work for this server."""
        return self.engine.docker("ps", "--quiet", f"--filter=label={self.server.url}").split()

    def hold_job(self, at: str = STARTED) -> str:
        """Pauses the one job that was just asked for, once its log says `at`. Gives its container.

        This watches Docker, since a short job may be over before a page has shown that it runs.
        """
        [container] = wait_until(self.running_jobs, "a job to start")
        wait_until(lambda: at in self.engine.docker("logs", container), f"a job to say {at}")
        self.engine.docker("pause", container)
        return container

    def release(self, container: str) -> None:
        self.engine.docker("unpause", container)

    def worker_of(self, job_id: str) -> Service:
        task_id = self.server.admin.client.get(f"job/{job_id}")["celeryTaskId"]
        logs = {name: (self.server.folder / f"worker-{name}.log").read_text() for name in WORKERS}
        [name] = (name for name, log in logs.items() if f"[{task_id}] received" in log)
        return self.workers[name]


@contextmanager
def running_dsa() -> Iterator[Dsa]:
    with running_engine() as engine, ExitStack() as started:
        with ThreadPoolExecutor() as pool:
            pages = pool.submit(installs.web_client)
            image = build_image(engine)
            pages.result()
        server = started.enter_context(running_girder(3, engine.host))
        workers = {name: started.enter_context(_worker(server, name)) for name in WORKERS}
        yield Dsa(server, engine, image, workers)


@contextmanager
def _worker(server: Server, name: str) -> Iterator[Service]:
    """Runs one job at a time. Jobs share the host's network, since Girder is on its loopback."""
    command = (
        *(installs.girder_programs(3) / "python", "-m", "girder_worker", f"--hostname={name}"),
        *("--concurrency=1", "-Ofair", "--prefetch-multiplier=1"),
        *("--loglevel=info", "--without-mingle", "--without-gossip"),
    )
    container = {"network_mode": "host", "labels": [server.url]}
    if threads := os.environ.get("OMP_NUM_THREADS"):
        container["environment"] = [f"OMP_NUM_THREADS={threads}"]
    environment = {
        **server.environment,
        "C_FORCE_ROOT": "1",
        "GIRDER_WORKER_DOCKER_RUN_OPTIONS": json.dumps(container),
        "GW_DIRECT_PATHS": "true",
    }
    log = server.folder / f"worker-{name}.log"
    with running(command, log, lambda: " ready." in log.read_text(), environment) as worker:
        yield worker
