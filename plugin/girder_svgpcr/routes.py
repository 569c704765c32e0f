"""The two routes behind the button: what the dialog shows, and Run."""

import json
from typing import Any

from girder.api import access
from girder.api.describe import Description, autoDescribeRoute
from girder.api.rest import Resource, filtermodel
from girder.constants import AccessType, TokenScope
from girder.exceptions import AccessException, RestException
from girder.models.folder import Folder
from girder.models.item import Item
from girder.models.setting import Setting
from girder_jobs.models.job import Job
from girder_large_image_annotation.constants import ANNOTATION_ACCESS_FLAG
from slicer_cli_web.rest_slicer_cli import genHandlerToRunDockerCLI

from girder_svgpcr import stored
from girder_svgpcr.drawings import count_drawings
from girder_svgpcr.stored import Record

REGION = {"type": "array", "items": {"type": "number"}, "minItems": 4}


def _about_a_slide(summary: str) -> Any:
    return (
        Description(summary)
        .modelParam("id", "The slide's item.", model=Item, level=AccessType.READ)
        .errorResponse("You are not logged in.", 401)
        .errorResponse("You may not read the slide.", 403)
    )


class Svgpcr(Resource):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.resourceName = "svgpcr"
        self.route("GET", ("item", ":id"), self.describe)
        self.route("POST", ("item", ":id", "run"), self.run)

    @access.user(scope=TokenScope.DATA_READ)  # type: ignore[untyped-decorator]
    @autoDescribeRoute(  # type: ignore[untyped-decorator]
        _about_a_slide("Show who has drawn what in a slide's folder, and what a run would find.")
    )
    def describe(self, item: Record) -> Record:
        user = self.getCurrentUser()
        folder = Folder().load(item["folderId"], force=True)
        obstacle = _obstacle(item, user)
        return {
            "folder": folder["name"],
            **count_drawings(folder, user),
            "obstacle": obstacle and str(obstacle),
            "reportFileId": stored.latest_report(item, user),
            "jobId": stored.unfinished_job(item, user),
        }

    @access.user  # type: ignore[untyped-decorator]
    @filtermodel(Job)  # type: ignore[untyped-decorator]
    @autoDescribeRoute(  # type: ignore[untyped-decorator]
        _about_a_slide("Start a job, as you, that learns from a slide's folder and maps the slide.")
        .jsonParam(
            "region",
            "[left, top, width, height] or a polygon's [x, y, ...], in base pixels. "
            "Without it, the whole slide is mapped.",
            required=False,
            schema=REGION,
        )
        .param(
            "share",
            "Whether those who may read the folder's annotations see the map.",
            dataType="boolean",
            required=False,
            default=False,
        )
    )
    def run(self, item: Record, region: list[float] | None, share: bool) -> Any:
        user = self.getCurrentUser()
        if obstacle := _obstacle(item, user):
            raise obstacle
        slide = str(item["largeImage"]["fileId"])
        # slicer_cli_web fills in the two empty strings, with a new token of the caller's.
        values = {"slide": slide, "share": json.dumps(share), "girderApiUrl": "", "girderToken": ""}
        if region:
            values["region"] = json.dumps(region)
        elif Setting().get("worker.direct_path"):
            values["slide_file"] = slide
        job = genHandlerToRunDockerCLI(stored.run_task(user))(self, values)
        return Job().load(job["_id"], force=True)


def _obstacle(item: Record, user: Record) -> Exception | None:
    """What would make a job fail only after its work was done, or keep it from starting."""
    folder = Folder().load(item["folderId"], force=True)
    may_write = Folder().hasAccess(folder, user, AccessType.WRITE)
    reason: Exception | None = None
    if "fileId" not in item.get("largeImage", {}):
        reason = RestException(f"{item['name']} is not a slide that the viewer can open.")
    elif not (may_write or Folder().hasAccessFlags(folder, user, ANNOTATION_ACCESS_FLAG)):
        reason = AccessException(
            "You may not annotate this folder, so a map cannot be added. Ask its owner to let you."
        )
    elif stored.run_task(user) is None:
        reason = RestException(
            "SVGPCR's image is not installed on this server. "
            "Ask an administrator to run: svgpcr dsa install"
        )
    return reason
