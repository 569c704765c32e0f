"""Submitting, following and cancelling jobs on the server's own workers."""

import json
import re
import time
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from functools import cache

from svgpcr.errors import ServerError
from svgpcr.options import Options
from svgpcr.progress import Progress, silent
from svgpcr_client.rest.login import kept_alive
from svgpcr_client.rest.server import Record, RefusedError, Server

ENDED = {3: "done", 4: "failed", 5: "cancelled"}
WAITING = {0: "waiting", 1: "waiting"}
UNDER_WAY = (*WAITING, 2, 820, 821, 822, 823, 824)
"""Girder's own statuses, then the worker's for moving files and for cancelling."""
POLL_S = 0.5


@dataclass(frozen=True)
class Job:
    """What may be shown of a job. Its log may not: the worker prints the job's token there."""

    id: str
    state: str
    """waiting, running, done, failed or cancelled."""
    reason: str
    warnings: tuple[str, ...]
    stored: tuple[tuple[str, str], ...]
    """The kind and id of each layer and item that it made."""

    @property
    def succeeded(self) -> bool:
        return self.state == "done"

    @classmethod
    def from_record(cls, job: Record) -> "Job":
        log = re.sub(r"\b[A-Za-z0-9]{64}\b", "[token]", "".join(job.get("log") or ()))
        state = (ENDED | WAITING).get(job["status"], "running")
        errors = re.findall(r"^Error: (.*)", log, re.MULTILINE)
        unexplained = "It stopped without a reason, as when memory runs out. See its log in Girder."
        return cls(
            id=job["_id"],
            state=state,
            reason=(errors or [unexplained])[0] if state == "failed" else "",
            warnings=tuple(re.findall(r"^Warning: (.*)", log, re.MULTILINE)),
            stored=tuple(re.findall(r"^Stored (\w+) ([0-9a-f]{24})\s*$", log, re.MULTILINE)),
        )


def parameters_of(*groups: Options) -> dict[str, object]:
    return {name: value for group in groups for name, value in asdict(group).items()}


def submit(
    server: Server, task: str, parameters: Mapping[str, object], image: str | None = None
) -> str:
    """Starts `task` from `image`, or from the image registered last, and returns the job's id."""
    form: Record = {
        name: _as_sent(value) for name, value in parameters.items() if value is not None
    }
    route = f"slicer_cli_web/cli/{_task_id(server, task, image)}/run"
    # The server fills in these two only if they are sent empty.
    return str(server.post(route, girderApiUrl="", girderToken="", **form)["_id"])


@cache
def _task_id(server: Server, task: str, image: str | None) -> str:
    """Anyone can list a task of her own under our name, and it would be handed the caller's token.

    So only an admin's counts, unless its image is named and no admin is seen to offer that.
    """
    try:
        listed = server.get("slicer_cli_web/cli")
    except RefusedError as refusal:
        raise ServerError(
            f"{refusal} To start a job, an API key needs full access, not only the data scopes."
        ) from None
    ids = [cli["_id"] for cli in listed if cli["name"] == task and image in (None, cli["image"])]
    creators = (server.find(f"user/{server.get(f'item/{one}')['creatorId']}") for one in ids)
    trusted = [one for one, user in zip(ids, creators, strict=True) if user and user["admin"]]
    if not (choices := trusted or (ids if image else [])):
        raise ServerError(
            f"{server.api_url} offers you no {task} from {image or 'an admin'}. "
            "Ask its admin to run `svgpcr dsa install`, or name the image with --image."
        )
    return str(max(choices))


def _as_sent(value: object) -> str:
    if isinstance(value, tuple):
        value = ",".join('"{}"'.format(name.replace('"', '""')) for name in value)
    # The server renders each string as a Jinja template.
    return value.replace("{", "{{ '{' }}") if isinstance(value, str) else json.dumps(value)


def follow(server: Server, job_ids: Collection[str], progress: Progress = silent) -> list[Job]:
    """Waits for every job to end. One listing a poll covers any number of them."""
    with kept_alive(server):
        return _follow(server, job_ids, progress)


def _follow(server: Server, job_ids: Collection[str], progress: Progress) -> list[Job]:
    ended: dict[str, Job] = {}
    while True:
        listed = server.list_all("job", statuses=json.dumps(UNDER_WAY))
        under_way = {job["_id"]: job for job in listed}
        shares, stage = [], "Waiting for a worker"
        for job_id in job_ids:
            if job_id in ended:
                continue
            job = under_way.get(job_id) or server.get(f"job/{job_id}")
            if job["status"] in ENDED:
                ended[job_id] = Job.from_record(job)
            elif shown := job.get("progress"):
                stage = shown.get("message") or "Running"
                shares.append((shown.get("current") or 0) / (shown.get("total") or 1))
        if len(ended) == len(set(job_ids)):
            return [ended[job_id] for job_id in job_ids]
        if len(job_ids) > 1:
            progress(f"Running {len(job_ids)} jobs", len(ended) / len(job_ids))
        else:
            progress(stage, sum(shares))
        time.sleep(POLL_S)


def cancel(server: Server, job_id: str) -> None:
    """Asks a job to stop, unless it has ended."""
    if server.get(f"job/{job_id}")["status"] not in ENDED:
        server.put(f"job/{job_id}/cancel")
