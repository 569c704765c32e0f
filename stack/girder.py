"""A real Girder, with MongoDB and this project's plugin, on free loopback ports."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from girder_client import GirderClient

from stack import installs
from stack.processes import LOOPBACK, Service, free_port, listens, running

PASSWORD = "password"
"""Every account's."""
CHANGE_RECORD = """
import json, os, sys, bson, pymongo
collection, key, step = json.loads(sys.argv[1])
records = pymongo.MongoClient(os.environ["GIRDER_MONGO_URI"]).get_database()[collection]
key = bson.ObjectId(key) if bson.ObjectId.is_valid(key) else key
assert records.update_one({"_id": key}, [step]).matched_count
"""


@dataclass(frozen=True)
class Account:
    id: str
    login: str
    token: str
    client: GirderClient
    """Logged in with `token`, as in a browser."""

    def api_key(self, *scopes: str) -> str:
        """A new key, with full access unless `scopes` limit it."""
        scope = {"scope": json.dumps(scopes)} if scopes else {}
        return str(self.client.post("api_key", scope)["key"])

    def job_token(self) -> str:
        """A token like a job's, which reads and writes data and can do nothing else."""
        key = self.api_key("core.data.read", "core.data.write")
        return str(self.client.post("api_key/token", {"key": key})["authToken"]["token"])


@dataclass(frozen=True)
class Server:
    url: str
    version: int
    admin: Account
    folder: Path
    """Holds the database, the files and the logs."""
    environment: Mapping[str, str]
    """What a worker needs to join this server."""
    service: Service

    @property
    def api_url(self) -> str:
        return f"{self.url}/api/v1"

    @property
    def viewer_url(self) -> str:
        """Where to log in. HistomicsUI's form hangs at an address that names an image."""
        return f"{self.url}/histomics"

    def add_user(self, login: str) -> Account:
        """A new account that is no admin. A login has at least 4 characters."""
        return _register(self.api_url, login)

    def add_folder(self, name: str, access: Mapping[str, int] | None = None) -> dict[str, Any]:
        """A private folder in a new collection. `access` maps users' ids to Girder's levels:
        0 reads, 1 also writes and 2 owns. Each of those users may annotate."""
        client = self.admin.client
        collection = client.createCollection(name)["_id"]
        users = [
            {"id": user, "level": level, "flags": ["large_image_create_annotations"]}
            for user, level in (access or {}).items()
        ]
        client.put(f"collection/{collection}/access", {"access": json.dumps({"users": users})})
        return dict(client.createFolder(collection, name, parentType="collection"))

    def set(self, settings: Mapping[str, object]) -> None:
        listed = [{"key": key, "value": value} for key, value in settings.items()]
        self.admin.client.put("system/setting", {"list": json.dumps(listed)})

    def force_job(self, job_id: str, status: int | None = None, silent_s: int = 0) -> None:
        """Does what no route allows: sets any status, and moves the job's last news back."""
        fields: dict[str, object] = {"updated": {"$subtract": ["$updated", 1000 * silent_s]}}
        fields |= {} if status is None else {"status": status}
        self._change("job", job_id, {"$set": fields})

    def single_use_token(self, account: Account) -> str:
        """As the server makes for one job: like `job_token`, but from no key."""
        self._change("token", token := account.job_token(), {"$unset": "apiKeyId"})
        return token

    def _change(self, *record_and_step: object) -> None:
        python = installs.girder_programs(self.version) / "python"
        installs.run(python, "-c", CHANGE_RECORD, json.dumps(record_and_step), env=self.environment)


@contextmanager
def running_girder(
    version: int = 3, docker_host: str | None = None, with_plugin: bool = True
) -> Iterator[Server]:
    """An empty server, removed afterwards. It queues jobs, which only `stack.dsa` runs."""
    mongod, programs = installs.mongod(), installs.girder_programs(version)
    with tempfile.TemporaryDirectory(prefix="svgpcr-girder-") as scratch, ExitStack() as started:
        folder, port = Path(scratch), free_port()
        database = started.enter_context(_mongodb(mongod, folder))
        needs_redis = version == 5 or docker_host
        broker = started.enter_context(_redis(folder)) if needs_redis else "memory://"
        backend = broker if needs_redis else "cache+memory://"
        environment = {
            "DOCKER_HOST": docker_host or f"unix://{folder / 'no-docker.sock'}",
            "GIRDER_MONGO_URI": database,
            "GIRDER_NOTIFICATION_REDIS_URL": broker,
            "GIRDER_WORKER_BROKER": broker,
            "GIRDER_WORKER_BACKEND": backend,
            "HOME": scratch,
            "PYTHONPATH": str(_plugin(programs)) if with_plugin else "",
            "TMPDIR": scratch,
        }
        girder = _own_python(programs, folder / "environment"), programs / "girder"
        serve = (*girder, "serve", "--mode=production", "-H", LOOPBACK, "-p", port)
        log = folder / "girder.log"
        service = started.enter_context(running(serve, log, lambda: listens(port), environment))
        url = f"http://{LOOPBACK}:{port}"
        admin = _register(f"{url}/api/v1", "admin")
        server = Server(url, version, admin, folder, environment, service)
        _provision(server)
        if version == 3:
            server.set({"worker.broker": broker, "worker.backend": backend})
        yield server


def _register(api_url: str, login: str) -> Account:
    client = GirderClient(apiUrl=api_url)
    names = {"firstName": login.capitalize(), "lastName": "Demo", "email": f"{login}@example.org"}
    user = client.post("user", {"login": login, "password": PASSWORD, **names})
    client.setToken(user["authToken"]["token"])
    return Account(user["_id"], user["login"], client.token, client)


def _provision(server: Server) -> None:
    """What DSA's own provisioning sets up: a place for files, and a public folder for tasks."""
    client = server.admin.client
    client.post("assetstore", {"type": 0, "name": "Files", "root": server.folder / "files"})
    collection = client.createCollection("Tasks", public=True)["_id"]
    tasks = client.createFolder(collection, "Tasks", parentType="collection", public=True)
    server.set(
        {
            "slicer_cli_web.task_folder": tasks["_id"],
            "worker.api_url": server.api_url,
            "worker.direct_path": True,
        }
    )


def _own_python(programs: Path, folder: Path) -> Path:
    """The shared environment, by links, but for the place where the plugin puts its scripts."""
    (folder / "bin").mkdir(parents=True)
    for part in ("bin/python", "lib", "pyvenv.cfg"):
        (folder / part).symlink_to(programs.parent / part)
    if (programs.parent / "share").exists():
        but_ours = shutil.ignore_patterns("svgpcr")
        shutil.copytree(programs.parent / "share", folder / "share", False, but_ours, os.symlink)
    return folder / "bin" / "python"


def _plugin(programs: Path) -> Path:
    """The plugin as pip installs it, apart from the environment that other checkouts share."""
    source = installs.PROJECT / "plugin"
    # A plain search would not follow the link to the client's conventions.
    found = (*source.rglob("*"), *source.glob("girder_svgpcr/conventions/*"))
    files = sorted(path for path in found if path.suffix in (".py", ".js", ".css", ".toml"))

    def install(folder: Path) -> None:
        copy = shutil.copytree(source, folder / "source")
        options = ("--no-deps", "--no-build-isolation", "--target", folder / "site")
        installs.run(programs / "pip", "install", *options, copy)

    return installs.installed("plugin", "".join(map(Path.read_text, files)), install) / "site"


@contextmanager
def _mongodb(mongod: Path, folder: Path) -> Iterator[str]:
    port, data = free_port(), folder / "database"
    data.mkdir()
    command = (mongod, "--bind_ip", LOOPBACK, "--port", port, "--dbpath", data, "--nounixsocket")
    with running(command, folder / "mongodb.log", lambda: listens(port)):
        yield f"mongodb://{LOOPBACK}:{port}/girder"


@contextmanager
def _redis(folder: Path) -> Iterator[str]:
    port = free_port()
    command = (installs.redis_server(), "--bind", LOOPBACK, "--port", port, "--save", "")
    with running(command, folder / "redis.log", lambda: listens(port)):
        yield f"redis://{LOOPBACK}:{port}/0"
