"""Registering the image on a server, and checking that a job really runs there."""

import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from svgpcr import __version__
from svgpcr.errors import ServerError
from svgpcr.progress import Progress, silent
from svgpcr_client import jobs
from svgpcr_client.rest.server import Server
from svgpcr_client.results.storage import private_folder

TASK = "RunSVGPCR"
NEEDED_PLUGINS = {
    "large_image_annotation": "girder-large-image-annotation",
    "slicer_cli_web": "girder-slicer-cli-web",
}


def install(server: Server, image: str, pull: bool, progress: Progress = silent) -> Iterator[str]:
    """Yields a line for each step that passes. The first that fails raises what to do about it."""
    if not (server.get("user/me") or {}).get("admin"):
        raise ServerError("Installing takes an administrator's API key, with full access.")
    plugins = server.get("system/plugins")["loaded"]
    if missing := [package for name, package in NEEDED_PLUGINS.items() if name not in plugins]:
        raise ServerError(f"The server lacks {' and '.join(missing)}. Install and restart Girder.")
    yield f"Task folder: {_task_folder(server)}"
    progress("Looking for workers", 0.0)
    yield f"Workers: {', '.join(_workers(server))}"
    progress(f"Registering {image}", 0.0)
    register_image(server, image, pull)
    yield f"Image: {image}"
    _try_a_job(server, image, progress)
    yield "Trial job: learnt from a generated study, and posted a layer"
    yield f"Button: {button_state(server)}"


def register_image(server: Server, image: str, pull: bool = False) -> None:
    """Has Girder read the image's tasks. It pulls one that it lacks; Girder 5 needs a worker."""
    job_id = server.put("slicer_cli_web/docker_image", name=image, pull=str(pull).lower())["_id"]
    if not jobs.follow(server, [job_id])[0].succeeded:
        log = " ".join("".join(server.get(f"job/{job_id}")["log"][1:]).split())
        raise ServerError(
            f"Girder could not register {image}. Check that it can reach Docker, and that the "
            f"image is built there or can be pulled. It said: {log}"
        )


def button_state(server: Server) -> str:
    """Whether the viewer has the button, and if not, why."""
    if "svgpcr" not in server.get("system/plugins")["loaded"]:
        return "missing. The tasks are under Analyses; for the button, install plugin/."
    plugin = server.find("svgpcr") or {}
    if plugin.get("version") != __version__:
        return f"out of date. Install plugin/ of version {__version__}, and restart Girder."
    return f"none. {plugin['noButton']}" if plugin["noButton"] else "installed"


def _task_folder(server: Server) -> str:
    setting = "slicer_cli_web.task_folder"
    folder_id = server.get("system/setting", key=setting)
    folder = folder_id and server.find(f"folder/{folder_id}")
    if not folder:
        raise ServerError(
            f"There is no task folder. Make a public folder, and choose it under Admin console > "
            f"Plugins > Slicer CLI Web ({setting})."
        )
    path = server.get(f"resource/{folder_id}/path", type="folder")
    return path if folder["public"] else f"{path} (not public: only its readers can run tasks)"


def _workers(server: Server) -> list[str]:
    status = server.get("worker/status")
    if status == -1:
        raise ServerError("Girder cannot reach its message broker. Start it, or check its address.")
    if not status["ping"]:
        raise ServerError("No worker answers. Start one with the same message broker as Girder's.")
    return sorted(status["ping"])


def _try_a_job(server: Server, image: str, progress: Progress) -> None:
    with _trial_slide(server, progress) as slide_id:
        job_id = jobs.submit(server, TASK, {"slide": slide_id, "region": [0, 0, 256, 256]}, image)
        try:
            [job] = jobs.follow(server, [job_id], progress)
        finally:
            jobs.cancel(server, job_id)
    if not job.succeeded:
        raise ServerError(
            f"The trial job {job_id} {job.state}. {job.reason} Check that each worker has {image}, "
            "and that a container can reach Girder at the setting worker.api_url."
        )


@contextmanager
def _trial_slide(server: Server, progress: Progress) -> Iterator[str]:
    """A slide of a small generated study, which then goes with all that jobs stored for it."""
    from svgpcr.simulate.study import write_study
    from svgpcr_client import upload_study

    results = private_folder(server)
    name = f"Trial study {uuid.uuid4().hex[:6]}"
    study_id = server.post("folder", parentId=results.folder["_id"], name=name)["_id"]
    try:
        with tempfile.TemporaryDirectory() as scratch:
            upload_study(server, write_study(Path(scratch), small=True).folder, study_id, progress)
        slides = server.list_all("item", folderId=study_id)
        yield slides[0]["largeImage"]["fileId"]
    finally:
        server.delete(f"folder/{study_id}")
        for item in (
            results.items("cache", "model", study_id=study_id) + results.orphaned_pixelmaps()
        ):
            results.discard(item)
