"""Submitting, following and cancelling jobs on the server's own workers."""

import json
import time
from collections.abc import Collection, Mapping
from dataclasses import asdict
from functools import cache
from time import monotonic

from svgpcr.errors import ServerError
from svgpcr.options import Options
from svgpcr.progress import Progress, silent
from svgpcr_client.conventions.jobs import ENDED, KILLED_S, UNDER_WAY, WAITING, newest_task
from svgpcr_client.conventions.jobs import Job as Job
from svgpcr_client.rest.login import kept_alive
from svgpcr_client.rest.server import Record, RefusedError, Server

POLL_S = 0.5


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
    items = [server.get(f"item/{one}") for one in ids]
    trusted = [one for one in items if (server.find(f"user/{one['creatorId']}") or {}).get("admin")]
    if not (newest := newest_task(trusted or (items if image else []))):
        raise ServerError(
            f"{server.api_url} offers you no {task} from {image or 'an admin'}. "
            "Ask its admin to run `svgpcr dsa install`, or name the image with --image."
        )
    return str(newest["_id"])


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
    changes: dict[str, tuple[str, float]] = {}
    while True:
        listed = server.list_all("job", statuses=json.dumps(UNDER_WAY))
        under_way = {job["_id"]: job for job in listed}
        shares, stage = [], "Waiting for a worker"
        for job_id in [one for one in job_ids if one not in ended]:
            record = under_way.get(job_id) or server.get(f"job/{job_id}")
            if is_news := changes.get(job_id, ("",))[0] != record["updated"]:
                changes[job_id] = record["updated"], monotonic()
            silent_s = monotonic() - changes[job_id][1]
            # A listing has no log, and only the log tells a job that is stuck from one that waits.
            may_be_lost = silent_s > KILLED_S and record.get("progress")
            if job_id in under_way and (may_be_lost or (is_news and record["status"] in WAITING)):
                record = server.get(f"job/{job_id}")
            if (job := Job.from_record(record, silent_s)).has_ended:
                ended[job_id] = job
            elif shown := record.get("progress"):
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
