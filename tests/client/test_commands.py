"""`svgpcr dsa` on a real Girder. Its jobs are really queued; the test itself then runs them."""

import hashlib
import json
import shutil
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from stack.tasks import register_tasks
from svgpcr.annotations import layers
from svgpcr.study.local import LocalStudy
from svgpcr.study.survey import survey
from svgpcr.trained.model import load_model, model_from_bytes
from svgpcr_cli.tasks.main import main
from svgpcr_client import jobs
from svgpcr_client.results.storage import private_folder
from tests.client.archive import WRITE, Person, download, file_id, mark, square
from tests.test_docs import ROOT, blocks

VIEW = "400,400,150,150"


@pytest.fixture(scope="session")
def tasks(girder_server):
    return register_tasks(girder_server)


@pytest.fixture
def queue(girder_server, tasks):
    """The arguments that slicer_cli_web gave a job."""

    def arguments(job_id):
        return girder_server.admin.client.get(f"job/{job_id}")["kwargs"]["container_args"]

    return arguments


@pytest.fixture
def worker(girder_server, queue, careful, monkeypatch):
    """Runs `careful`'s jobs whenever the command waits for them."""
    filled = {"--girderApiUrl": girder_server.api_url, "--girderToken": careful.job_token}
    ran = []

    def work(_):
        for job in careful.client.get("job", {"statuses": "[0, 1]", "sortdir": 1}):
            given = queue(job["_id"])
            pairs = zip(["", *given], given, strict=False)
            arguments = [filled.get(flag, str(value)) for flag, value in pairs]
            careful.client.put(f"job/{job['_id']}", {"status": 2})
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            log = f"Running container: {arguments}\n{result.output}"
            ending = {"log": log, "status": 4 if result.exit_code else 3}
            careful.client.put(f"job/{job['_id']}", data=ending)
            ran.append(given[0])

    monkeypatch.setattr(jobs, "time", SimpleNamespace(sleep=work))
    return ran


def rows(result):
    return [line.split("\t") for line in result.stdout.splitlines()]


def test_upload_keeps_who_drew_what_for_everyone_and_resumes(
    svgpcr, logged_in, lead, careful, folder, generated, tmp_path
):
    local = shutil.copytree(generated.folder, tmp_path / "study")
    (local / "svgpcr.yaml").write_text("classes: {cancer: [tumor], fat: }\nexperts: careful")
    logged_in(lead)

    def upload_and_compare():
        result = svgpcr("dsa", "upload", local, folder["_id"])
        ours, theirs = survey(LocalStudy(local)), survey(careful.study(folder))
        assert (theirs.colors, theirs.experts) == (ours.colors, ("careful",))
        for here, there in zip(ours.slides, theirs.slides, strict=True):
            assert here.drawn.keys() == there.drawn.keys()
            for person, areas in here.drawn.items():
                assert all((there.drawn[person][name] ^ areas[name]).area < 1 for name in areas)
        return {"_id": dict(rows(result))["slide-1"]}

    first = {one["_id"] for one in lead.documents(upload_and_compare())}
    outlines = local / "annotations" / "careless" / "slide-1.json"
    outlines.write_text(json.dumps(square("stroma")))
    item = upload_and_compare()
    [new] = (one for one in lead.documents(item) if one["_id"] not in first)
    assert len(lead.documents(item)) == len(first) == 3

    lead.client.put(f"annotation/{new['_id']}", json=new["annotation"] | {"name": "Corrected"})
    outlines.write_text(json.dumps(square("tumor")))
    assert "edited on the server" in svgpcr("dsa", "upload", local, folder["_id"]).stderr
    assert new["_id"] in [one["_id"] for one in lead.documents(item)]

    shutil.copy(generated.held_out, local / "slide-1.tiff")
    assert "different slide-1" in svgpcr("dsa", "upload", local, folder["_id"], status=1).stderr


def test_upload_and_assign_change_nothing_after_an_upgrade(
    svgpcr, logged_in, lead, careful, new_folder, generated, tmp_path, monkeypatch
):
    folder, plan = new_folder(members=[]), tmp_path / "plan.csv"
    plan.write_text(f"slide,annotator,left,top,width,height\nslide-1,{careful.login},0,0,90,90")
    logged_in(lead)

    def documents():
        svgpcr("dsa", "upload", generated.folder, folder["_id"])
        svgpcr("dsa", "assign", folder["_id"], "--plan", plan)
        return [one for listed in lead.study(folder).documents.values() for one in listed]

    with monkeypatch.context() as earlier:  # Another release writes other bytes, and other hashes.
        earlier.setattr(layers, "__version__", "0.1.1")
        earlier.setattr(layers, "FILL_OPACITY", 0.25)
        earlier.setattr(hashlib, "sha256", hashlib.sha1)
        before = documents()
    assert len(before) == 3 + 3 + 1
    assert documents() == before


def test_a_folder_reports_each_slides_outcome_and_skips_finished_ones(
    svgpcr, logged_in, clicked, careful, lead, folder, slide, generated, worker, tmp_path
):
    below = lead.client.createFolder(folder["_id"], "below")
    broken = lead.add_slide(below, generated.held_out, "broken.tiff")
    content = generated.held_out.read_bytes()
    lead.add_file(below, "notes.txt", b"no slide")
    key = logged_in(careful)
    command = ("dsa", "run", folder["_id"], "--model", clicked.model["_id"], "--region", VIEW)
    submitted = rows(svgpcr(*command, "--no-wait"))
    assert [row[1:] for row in submitted] == [[i["name"], "submitted"] for i in (broken, slide)]
    lead.client.delete(f"item/{broken['_id']}")

    result = svgpcr("dsa", "follow", *(row[0] for row in submitted), status=1)
    bad, good = rows(result)
    assert (good[2], bad[2]) == ("done", "failed")
    assert "no file or item" in bad[3]
    assert key not in result.output and careful.job_token not in result.output

    lead.add_file(below, "mended.tiff", content)
    cut = lead.add_file(below, "cut.tiff", content[:100])
    lead.client.post(f"item/{slide['_id']}/copy", {"folderId": below["_id"]})
    assert [row[1:3] for row in rows(svgpcr(*command, status=1))] == [
        ["unseen.tiff", "skipped"],
        ["cut.tiff", "failed"],
        ["mended.tiff", "done"],
    ]
    assert "cut.tiff is left out" in careful.study(folder).warnings[0]
    lead.client.delete(f"item/{cut['_id']}")
    for other in (("--again",), ("--uncertainty",)):
        again = rows(svgpcr(*command, *other, "--no-wait"))
        assert [row[2] for row in again] == ["submitted"] * 2
        svgpcr("dsa", "cancel", *(row[0] for row in again))

    svgpcr("dsa", "fetch", good[0], "-o", tmp_path)
    fetched = json.loads((tmp_path / "unseen.tissue.region.json").read_text())
    assert fetched == careful.layers(slide)[0]["annotation"]


def test_run_trains_first_and_fetch_brings_everything(
    svgpcr, logged_in, clicked, careful, worker, tmp_path
):
    logged_in(careful)
    [(_, name, state)] = rows(svgpcr("dsa", "run", clicked.unseen["_id"], "--again"))
    assert (name, state, worker) == ("unseen.tiff", "done", ["TrainSVGPCR", "PredictSVGPCR"])
    [clicked.layer] = careful.layers(clicked.unseen)
    assert rows(svgpcr("dsa", "run", clicked.unseen["_id"]))[0][2] == "skipped"

    svgpcr("dsa", "fetch", clicked.folder["_id"], "-o", tmp_path)
    model = load_model(tmp_path / "model" / "model.safetensors")
    assert model.hash == mark(clicked.layer)["model"]
    assert (tmp_path / "model" / "report.html").exists()
    assert (tmp_path / "unseen.tissue.json").exists()


def test_run_follows_her_corrections_on_a_published_model_as_the_button_does(
    svgpcr, logged_in, clicked, lead, careful, folder, slide, worker, tmp_path
):
    published = model_from_bytes(download(careful, clicked.model_id), "model").anonymous()
    item = lead.add_file(folder, "v1", published.to_bytes())
    lead.add_file(folder, "svgpcr.yaml", b"model: v1")
    careful.draw(slide, square("scar", 450, 450, 40, name="Corrections"))
    logged_in(careful)

    def run(*flags):
        [(_, _, state, *_)] = rows(svgpcr("dsa", "run", slide["_id"], "--region", VIEW, *flags))
        [layer] = careful.layers(slide)
        return state, mark(layer)["model"]

    careful.run("RunSVGPCR", file_id(slide), region=VIEW)
    hers = mark(careful.layers(slide)[0])["model"]
    assert [run(), run()] == [("done", hers), ("skipped", hers)]
    assert run("--model", item["_id"]) == ("done", published.hash)
    svgpcr("dsa", "fetch", folder["_id"], "-o", tmp_path)
    assert load_model(tmp_path / "refinement" / "model.safetensors").hash == hers != published.hash


def test_the_python_example_of_the_docs_runs(
    logged_in, girder_server, clicked, careful, generated, worker, tmp_path, monkeypatch, capsys
):
    folder = girder_server.add_folder("Breast", {careful.id: WRITE})
    girder_server.admin.client.put(f"folder/{folder['_id']}", {"name": "Study"})
    (local := tmp_path / "my-study").mkdir()
    shutil.copy(generated.held_out, local / "case-2.tiff")
    (local / "v1").write_bytes(download(careful, clicked.model_id))
    (local / "svgpcr.yaml").write_text("model: v1")
    monkeypatch.chdir(tmp_path)
    logged_in(careful)

    exec(*blocks(ROOT / "docs" / "automation.md", "python"), {})

    assert capsys.readouterr().out == "done \n"
    assert json.loads((tmp_path / "results" / "case-2.tissue.json").read_text())["elements"]


def test_text_reaches_a_job_as_text(svgpcr, logged_in, careful, folder, queue):
    logged_in(careful)
    flags = ("--truth", "{{ 7*7 }} {# x", "--expert", "Lee, B", "--expert", 'a"b', "--folds", 3)
    [(job_id, *_)] = rows(svgpcr("dsa", "evaluate", folder["_id"], *flags, "--no-wait"))
    svgpcr("dsa", "cancel", job_id)
    task, *given, study = queue(job_id)
    sent = dict(zip(given[::2], given[1::2], strict=True))
    assert (task, study) == ("EvaluateSVGPCR", folder["_id"])
    assert (sent["--truth"], sent["--experts"]) == ("{{ 7*7 }} {# x", '"Lee, B","a""b"')
    assert (sent["--folds"], sent["--share"]) == ("3", "false")
    assert careful.client.get(f"job/{job_id}")["status"] in (5, 824)


def test_only_an_admins_task_is_started(svgpcr, logged_in, lead, careful, folder, tasks):
    described = {"slicerCLIType": "task", "type": "python", "image": "own:1", "xml": ""}
    item = lead.client.createItem(folder["_id"], "TrainSVGPCR", metadata=described)
    logged_in(careful)
    [(job_id, *_)] = rows(svgpcr("dsa", "train", folder["_id"], "--no-wait"))
    lead.client.delete(f"item/{item['_id']}")
    svgpcr("dsa", "cancel", job_id)
    assert careful.client.get(f"job/{job_id}")["type"].startswith("svgpcr:")
    absent = svgpcr("dsa", "train", folder["_id"], "--image", "absent:1", status=1)
    assert "dsa install" in absent.stderr


def test_a_key_limited_to_data_is_told_what_it_lacks(
    svgpcr, logged_in, careful, folder, tasks, monkeypatch
):
    logged_in(careful)
    monkeypatch.setenv("GIRDER_API_KEY", careful.api_key("core.data.read", "core.data.write"))
    assert "full access" in svgpcr("dsa", "train", folder["_id"], status=1).stderr


def test_clean_takes_old_caches_and_models_of_ours_and_nothing_else(
    svgpcr, logged_in, girder_server
):
    person = Person.new(girder_server, "tidy")
    results = private_folder(person.server)

    def old(item):
        long_ago = {"type": "item", "created": "2020-01-01"}
        girder_server.admin.client.put(f"resource/{item['_id']}/timestamp", long_ago)
        return item

    old(person.client.createItem(results.folder["_id"], "hers"))
    for name, kind in (("stale", "model"), ("latest", "model"), ("table", "evaluation")):
        old(results.item(name, kind=kind, study="a"))
    old(results.item("unused", kind="cache", study="a"))
    old(results.item("abandoned", kind="draft"))
    results.item("recent", kind="cache", study="b")
    results.item("under way", kind="draft")
    results.item("orphan", kind="pixelmap", layer="0" * 24)

    def left_after(*flags, status=0):
        svgpcr("dsa", "clean", *flags, status=status)
        return {item["name"] for item in person.client.listItem(results.folder["_id"])}

    logged_in(person)
    assert len(left_after("--dry-run")) == len(left_after("--everyone", status=1)) == 9
    assert left_after() == {"hers", "latest", "table", "recent", "under way"}
    logged_in(girder_server.admin)
    assert "latest" in svgpcr("dsa", "clean", "--everyone", "--all", "--dry-run").stdout
    logged_in(person)
    assert left_after("--all", "--older-than", 0) == {"hers", "table", "under way"}
