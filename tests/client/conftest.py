"""Accounts, studies and one trained model, on a real Girder."""

import json
from types import SimpleNamespace

import pytest

from svgpcr.simulate.study import write_study
from svgpcr_client.rest import server as connection
from tests.client.archive import OWN, READ, Person, file_id, unique
from tests.client.proxy import running_proxy


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("generated"), small=True)


@pytest.fixture(scope="session")
def lead(girder_server):
    return Person.new(girder_server, "lead")


@pytest.fixture(scope="session")
def crowd(girder_server, generated):
    """By the name of their simulated habit. They may annotate a study, and not write to it."""
    return {name: Person.new(girder_server, name) for name in sorted(generated.counts)}


@pytest.fixture(scope="session")
def careful(crowd):
    return crowd["careful"]


@pytest.fixture(scope="session")
def careless(crowd):
    return crowd["careless"]


@pytest.fixture(scope="session")
def new_folder(girder_server, lead, crowd):
    def make(members=None):
        people = crowd.values() if members is None else members
        access = {lead.id: OWN} | {person.id: READ for person in people}
        return girder_server.add_folder(unique("Study"), access)

    return make


@pytest.fixture
def folder(new_folder):
    return new_folder()


@pytest.fixture
def slide(lead, folder, generated):
    return lead.add_slide(folder, generated.held_out)


@pytest.fixture(scope="session")
def new_study(new_folder, lead, crowd, generated):
    """The generated study, with each person's outlines drawn from their own account."""

    def make():
        folder, items = new_folder(), {}
        for path in (*sorted(generated.folder.glob("*.tiff")), generated.held_out):
            items[path.stem] = lead.add_slide(folder, path)
        for path in sorted(generated.folder.glob("annotations/*/*.json")):
            crowd[path.parent.name].draw(items[path.stem], json.loads(path.read_text()))
        return SimpleNamespace(folder=folder, items=items, unseen=items["unseen"])

    return make


@pytest.fixture(scope="session")
def clicked(new_study, careful):
    """A study after `careful` ran RunSVGPCR on the unseen slide. Tests leave its outlines alone."""
    study = new_study()
    study.log, study.job = careful.run("RunSVGPCR", file_id(study.unseen))
    [study.layer] = careful.layers(study.unseen)
    [study.model] = careful.stored("model", study.folder)
    study.subfolders = list(careful.client.listFolder(study.folder["_id"]))
    study.model_id = study.model["meta"]["svgpcr"]["model"]
    return study


@pytest.fixture
def proxy(girder_server, monkeypatch):
    """With the client's waits shortened."""
    monkeypatch.setattr(connection, "PAUSES_S", (0.01,) * len(connection.PAUSES_S))
    with running_proxy(girder_server.url) as proxy:
        yield proxy


@pytest.fixture
def logged_in(girder_server, monkeypatch):
    """Puts someone's key in the environment, for the `svgpcr` command."""
    from svgpcr_cli import studies

    def log_in(person):
        key = person.api_key()
        monkeypatch.setenv("GIRDER_API_URL", girder_server.api_url)
        monkeypatch.setenv("GIRDER_API_KEY", key)
        studies._server.cache_clear()
        return key

    return log_in
