"""Our tasks' jobs: starting them, how they stand, and two faults of the server's around them."""

import json
import time

from bson import ObjectId
from girder.api.rest import Resource
from girder.constants import SortDir
from girder.events import Event
from girder.exceptions import RestException
from girder.models.folder import Folder
from girder.models.setting import Setting
from girder.models.token import Token
from girder_jobs.constants import JobStatus
from girder_jobs.models.job import Job as Jobs
from slicer_cli_web.models import CLIItem
from slicer_cli_web.rest_slicer_cli import genHandlerToRunDockerCLI

from girder_svgpcr.conventions import jobs
from girder_svgpcr.conventions.marks import Record, as_time, is_tissue_map
from girder_svgpcr.stored import own_layers
from girder_svgpcr.wording import for_the_screen

RUN, MEASURE, REFINE = "RunSVGPCR", "MeasureSVGPCR", "RefineSVGPCR"
NOT_INSTALLED = "SVGPCR is not installed on this server. Ask an administrator to install its image."


def find_task(name: str, user: Record) -> CLIItem | None:
    """The task of the image that was registered last.

    Only the task folder is searched: anyone can describe a task, with an image of their own, in
    some other folder, and it would run with the token of whoever pressed the button.
    """
    folder_id = Setting().get("slicer_cli_web.task_folder")
    folder = folder_id and Folder().load(folder_id, force=True)
    tasks = CLIItem.findAllItems(user, folder) if folder else []
    newest = jobs.newest_task(task.item for task in tasks if task.name == name)
    return newest and CLIItem(newest)


def start(request: Resource, name: str, **parameters: object) -> Record:
    """Starts a task as the caller of `request`. A parameter of None keeps its default."""
    if not (task := find_task(name, request.getCurrentUser())):
        raise RestException(NOT_INSTALLED)
    values = {
        key: str(value) if isinstance(value, ObjectId) else json.dumps(value)
        for key, value in parameters.items()
        if value is not None
    }
    # slicer_cli_web fills in the two empty strings, with a new token of the caller's.
    job = genHandlerToRunDockerCLI(task)(request, values | {"girderApiUrl": "", "girderToken": ""})
    return dict(Jobs().load(job["_id"], force=True))


def last_job(name: str, user: Record, **parameters: ObjectId | None) -> Record | None:
    """The user's last job of this task with these parameters, with its log."""
    query = {f"_original_params.{key}": str(value) for key, value in parameters.items()}
    query |= {"userId": user["_id"], "_original_name": name}
    found = Jobs().findOne(query, ["_id"], sort=[("created", SortDir.DESCENDING)])
    return dict(Jobs().load(found["_id"], force=True, includeLog=True)) if found else None


def standing(record: Record, user: Record, has_result: bool = False) -> Record:
    """How a job stands, with nothing of its log but its own messages.

    A job's result is the last thing that it stores, and its log may end before that: the worker
    stops reading at a cancel, and gives up when Girder restarts.
    """
    silent_s = time.time() - as_time(record["updated"]).timestamp()
    job = jobs.Job.from_record(record, silent_s)
    is_unheard = record["status"] in jobs.WAITING or silent_s > 2 * jobs.HEARTBEAT_S
    is_done = has_result and is_unheard and record["status"] not in jobs.ENDED
    progress = record.get("progress") or {}
    task = find_task(record["_original_name"], user) if job.has_ended or is_done else None
    reason, *warnings = for_the_screen([job.reason, *job.warnings], task.xml if task else None)
    return {
        "id": job.id,
        "state": "done" if is_done else job.state,
        "isCancelling": record["status"] == jobs.CANCELLING,
        "hasResult": has_result,
        "stage": progress.get("message"),
        "done": (progress.get("current") or 0) / (progress.get("total") or 1),
        "silentSeconds": round(silent_s),
        "reason": reason,
        "warnings": list(filter(None, warnings)),
    }


def last_run(slide: Record, user: Record) -> Record | None:
    """How the user's last run on `slide` stands."""
    if not (record := last_job(RUN, user, slide=slide.get("largeImage", {}).get("fileId"))):
        return None
    maps = filter(is_tissue_map, own_layers([slide], user, "tissue"))
    return standing(record, user, any(one["created"] > record["created"] for one in maps))


def allow_ending(asking: Event) -> None:
    """slicer_cli_web can overwrite a quick worker's first status with 0, from which the server
    would refuse the job's last."""
    if _is_ours(asking.info["job"]) and asking.info["status"] in jobs.ENDED and asking.responses:
        asking.addResponse([*asking.responses[-1], JobStatus.INACTIVE])


def revoke_tokens(update: Event) -> None:
    """The worker prints a job's token in its log. A job that was killed could not revoke it."""
    job = update.info["job"]
    if job["status"] in jobs.ENDED and _is_ours(job):
        log = "".join(Jobs().load(job["_id"], force=True, includeLog=True).get("log") or ())
        query = {"_id": {"$in": jobs.TOKEN.findall(log)}, "userId": job["userId"]}
        for token in filter(jobs.is_job_token, list(Token().find(query))):
            Token().remove(token)


def _is_ours(job: Record) -> bool:
    return str(job.get("type")).endswith("SVGPCR")
