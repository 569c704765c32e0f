"""What `svgpcr dsa install` says of a server that lacks something. tests/dsa has a whole one."""

import pytest

from svgpcr.errors import ServerError
from svgpcr_client.installation import install, register_image
from svgpcr_client.rest.server import Server


def connected(girder_server, person=None):
    return Server(girder_server.api_url, (person or girder_server.admin).token)


def test_takes_an_admin(girder_server):
    server = connected(girder_server, girder_server.add_user("installer"))
    with pytest.raises(ServerError, match="administrator's API key"):
        next(install(server, "svgpcr:latest", pull=False))


def test_names_a_missing_task_folder(girder_server):
    server, setting = connected(girder_server), "slicer_cli_web.task_folder"
    task_folder = server.get("system/setting", key=setting)
    server.delete("system/setting", key=setting)
    try:
        with pytest.raises(ServerError, match="no task folder"):
            next(install(server, "svgpcr:latest", pull=False))
    finally:
        girder_server.set({setting: task_folder})


def test_names_a_missing_worker(girder_server):
    steps = install(connected(girder_server), "svgpcr:latest", pull=False)
    assert next(steps) == "Task folder: /collection/Tasks/Tasks"
    with pytest.raises(ServerError, match="No worker answers"):
        next(steps)


def test_names_a_missing_docker_engine(girder_server):
    if girder_server.version == 5:
        pytest.skip("Girder 5 registers an image on a worker, and this server has none.")
    with pytest.raises(ServerError, match=r"could not register.*Failed to create the Docker"):
        register_image(connected(girder_server), "svgpcr:latest")
