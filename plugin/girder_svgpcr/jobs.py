"""Our task and its jobs: how the last one stands, and two faults of the server's around them."""

import time

from girder.constants import SortDir
from girder.events import Event
from girder.models.folder import Folder
from girder.models.setting import Setting
from girder.models.token import Token
from girder_jobs.constants import JobStatus
from girder_jobs.models.job import Job as Jobs
from slicer_cli_web.models import CLIItem

from girder_svgpcr.conventions import jobs
from girder_svgpcr.conventions.marks import Record, as_time, is_tissue_map
from girder_svgpcr.stored import own_layers
from girder_svgpcr.wording import for_the_screen

TASK = "RunSVGPCR"


def run_task(user: Record) -> CLIItem | None:
    """The task of the image that was registered last.

    Only the task folder is searched: anyone can describe a task, with an image of their own, in
    some other folder, and it would run with the token of whoever pressed the button.
    """
    folder_id = Setting().get("slicer_cli_web.task_folder")
    folder = folder_id and Folder().load(folder_id, force=True)
    tasks = CLIItem.findAllItems(user, folder) if folder else []
    newest = jobs.newest_task(task.item for task in tasks if task.name == TASK)
    return newest and CLIItem(newest)


def last_run(slide: Record, user: Record) -> Record | None:
    """How the user's last run on `slide` stands, with nothing of its log but its own messages."""
    query = {
        "userId": user["_id"],
        "_original_name": TASK,
        "_original_params.slide": str(slide.get("largeImage", {}).get("fileId")),
    }
    if not (found := Jobs().findOne(query, ["_id"], sort=[("created", SortDir.DESCENDING)])):
        return None
    record = Jobs().load(found["_id"], force=True, includeLog=True)
    silent_s = time.time() - as_time(record["updated"]).timestamp()
    job = jobs.Job.from_record(record, silent_s)
    # A map is the last thing that a job stores, and the log may have ended before it: the worker
    # stops reading at a cancel, and gives up when Girder restarts.
    maps = filter(is_tissue_map, own_layers([slide], user, "tissue"))
    is_mapped = any(one["created"] > record["created"] for one in maps)
    is_unheard = record["status"] in jobs.WAITING or silent_s > 2 * jobs.HEARTBEAT_S
    is_done = is_mapped and is_unheard and record["status"] not in jobs.ENDED
    progress, task = record.get("progress") or {}, job.has_ended and run_task(user)
    reason, *warnings = for_the_screen([job.reason, *job.warnings], task.xml if task else None)
    return {
        "id": job.id,
        "state": "done" if is_done else job.state,
        "isCancelling": record["status"] == jobs.CANCELLING,
        "isMapped": is_mapped,
        "stage": progress.get("message"),
        "done": (progress.get("current") or 0) / (progress.get("total") or 1),
        "silentSeconds": round(silent_s),
        "reason": reason,
        "warnings": list(filter(None, warnings)),
    }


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
