"""Registers the real tasks on a server that has no Docker, so that jobs can be submitted there."""

from stack.girder import Server
from stack.installs import girder_programs, run
from svgpcr_cli.tasks.panels import TASKS

NEW_JOB = """
from girder_jobs.models.job import Job
print(Job().createJob("Registering", "slicer_cli_web_job")["_id"])
"""
"""slicer_cli_web makes its routes when a job of this type succeeds. No route creates one."""


def register_tasks(server: Server, image: str = "svgpcr:described") -> str:
    """Stores what slicer_cli_web would read from `image`, and returns the id of its folder."""
    client = server.admin.client
    task_folder = client.get("system/setting", {"key": "slicer_cli_web.task_folder"})
    folder = client.createFolder(task_folder, image, reuseExisting=True)["_id"]
    for name, task in TASKS.items():
        described = {"slicerCLIType": "task", "type": "python", "image": image, "xml": task.xml()}
        client.createItem(folder, name, reuseExisting=True, metadata=described)
    python = girder_programs(server.version) / "python"
    job_id = run(python, "-c", NEW_JOB, env=server.environment).split()[-1]
    for running_then_done in (2, 3):
        client.put(f"job/{job_id}", {"status": running_then_done})
    return str(folder)
