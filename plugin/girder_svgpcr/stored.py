"""Finds what the installation and earlier jobs have left in Girder."""

from typing import Any

from girder.constants import AccessType, SortDir
from girder.events import Event
from girder.models.folder import Folder
from girder.models.item import Item
from girder.models.setting import Setting
from girder_jobs.constants import JobStatus
from girder_jobs.models.job import Job
from slicer_cli_web.models import CLIItem

Record = dict[str, Any]

TASK = "RunSVGPCR"


def run_task(user: Record) -> CLIItem | None:
    """The task of the image that was registered last.

    Only the task folder is searched: anyone can describe a task, with an image of their own, in
    some other folder, and it would run with the token of whoever pressed the button.
    """
    folder_id = Setting().get("slicer_cli_web.task_folder")
    folder = folder_id and Folder().load(folder_id, force=True)
    tasks = CLIItem.findAllItems(user, folder) if folder else []
    named = [task for task in tasks if task.name == TASK]
    return max(named, key=lambda task: task.item["updated"], default=None)


def latest_report(slide: Record, user: Record) -> str | None:
    """The file with the report of the newest model that `user` trained on a study with `slide`.

    Other people's are left out, because a report opens as a page of this server.
    """
    above = [str(parent["object"]["_id"]) for parent in Item().parentsToRoot(slide, force=True)]
    query = {
        "meta.svgpcr.kind": "model",
        "meta.svgpcr.study": {"$in": above},
        "creatorId": user["_id"],
    }
    newest = [("created", SortDir.DESCENDING)]
    models = Item().findWithPermissions(query, sort=newest, user=user, level=AccessType.READ)
    return next((model["meta"]["svgpcr"].get("report") for model in models), None)


def unfinished_job(slide: Record, user: Record) -> str | None:
    """A run of the user's on `slide`, which a reloaded page goes on following."""
    query = {
        "userId": user["_id"],
        "status": {"$in": [JobStatus.INACTIVE, JobStatus.QUEUED, JobStatus.RUNNING]},
        "_original_name": TASK,
        "_original_params.slide": str(slide.get("largeImage", {}).get("fileId")),
    }
    job = Job().findOne(query, fields=["_id"])
    return str(job["_id"]) if job else None


def remove_pixelmap(deletion: Event) -> None:
    """Removes the item that holds a layer's pixels, once the layer has been deleted."""
    query = {"meta.svgpcr.kind": "pixelmap", "meta.svgpcr.layer": deletion.info["id"]}
    for item in Item().find(query):
        Item().remove(item)
