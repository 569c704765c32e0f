"""The tasks, from their command line to what they leave on a real Girder."""

import json

import pytest
import shapely

from svgpcr.annotations.formats.dsa import read_documents
from svgpcr.maps.dice import dice
from svgpcr.simulate.slide import COLORS
from svgpcr.trained.model import model_from_bytes
from tests.client.archive import OWN, READ, WRITE, file_id, mark, set_access

VIEW = "100, 100, 300, 200"


def shapes_of(document):
    [drawing] = read_documents({"elements": document["elements"]}, "layer")
    names = {shape.label.name for shape in drawing.shapes}
    return {
        name: shapely.union_all([s.geometry for s in drawing.shapes if s.label.name == name])
        for name in names
    }


def download(person, file):
    return person.client.get(f"file/{file}/download", jsonResp=False).content


def test_one_click_maps_the_slide_in_the_annotators_colours(clicked, generated, crowd):
    layer = clicked.layer["annotation"]
    scores = dice(shapes_of(layer), generated.truth["unseen"])
    assert sum(scores.values()) / len(scores) > 0.7
    for element in layer["elements"]:
        color = bytes.fromhex(COLORS[element["group"]][1:])
        assert element["lineColor"] == "rgb({},{},{})".format(*color)
    noted = mark(clicked.layer)
    assert noted["model"] == clicked.model["meta"]["svgpcr"]["hash"]
    assert noted["use"] == "research use only"
    tumor_px = shapes_of(layer)["tumor"].area
    assert noted["areas_mm2"]["tumor"] == pytest.approx(tumor_px * 0.0005**2, rel=1e-3)
    assert "<filter-progress>1.000</filter-progress>" in clicked.log
    assert [kind for kind, _ in clicked.job.stored] == ["model", "layer"]


def test_the_log_and_the_report_say_whose_work_was_read(clicked, careful, crowd):
    report = download(careful, clicked.model["meta"]["svgpcr"]["report"]).decode()
    for person in crowd.values():
        assert person.login in clicked.log
        assert person.login in report


def test_all_that_a_job_stores_is_private(clicked, careful, lead, careless):
    items = [*careful.stored("model"), *careful.stored("cache")]
    files = [file for item in items for file in careful.client.listFile(item["_id"], limit=1)]
    assert len(files) >= 2
    paths = [f"annotation/{clicked.layer['_id']}", *(f"file/{f['_id']}/download" for f in files)]
    for other in (lead, careless):
        assert not any(map(other.can_read, paths))
        assert other.layers(clicked.unseen) == []
    assert lead.client.getItem(clicked.unseen["_id"])["meta"] == {}
    assert clicked.subfolders == []
    assert careful.stored("draft") == []


def test_a_second_click_reuses_the_model_and_replaces_its_own_layer(clicked, careful, proxy):
    slide = clicked.items["slide-1"]
    careful.run("RunSVGPCR", file_id(slide), region=VIEW)
    log, job = careful.run("RunSVGPCR", file_id(slide), region=VIEW, api_url=proxy.api_url)
    assert "the earlier model is used" in log
    assert len(careful.stored("model", clicked.folder)) == 1
    assert proxy.count("tiles/region") == 0
    assert proxy.count("^GET annotation/[0-9a-f]+$") == 2  # The new layer, and the earlier one.
    assert careful.login in log
    [layer] = careful.layers(slide)
    assert ("layer", layer["_id"]) in job.stored
    covered = shapely.union_all(list(shapes_of(layer["annotation"]).values()))
    assert shapely.box(100, 100, 400, 300).covers(covered)


def test_saving_an_unchanged_document_does_not_retrain(clicked, careful, careless):
    slide = clicked.items["slide-1"]
    own = next(one for one in careless.documents(slide) if one["creatorId"] == careless.id)
    careless.client.put(f"annotation/{own['_id']}", json={"name": "Renamed"})
    log, job = careful.run("TrainSVGPCR", clicked.folder["_id"])
    assert job.stored == (("model", clicked.model["_id"]),)
    assert "Reading annotations" in log
    assert "Reading annotations" not in careful.run("TrainSVGPCR", clicked.folder["_id"])[0]


def test_extra_layers_and_files_come_on_request(clicked, careful, careless):
    slide = clicked.items["slide-2"]
    wanted = {"uncertainty": "true", "consensus": "true", "probabilities": "true"}
    _, job = careful.run(
        "PredictSVGPCR", file_id(slide), clicked.model_id, as_annotator=careless.login, **wanted
    )
    layers = careful.layers(slide)
    assert [(mark(layer)["kind"], mark(layer).get("as")) for layer in layers] == [
        ("uncertainty", None),
        ("consensus", None),
        ("tissue", careless.login),
        ("tissue", None),
    ]
    assert all(layer["annotation"]["elements"] for layer in layers[1:])
    files = careful.client.listFile(dict(job.stored)["maps"])
    assert "slide-2.probabilities.tiff" in [file["name"] for file in files]


def test_a_published_model_is_used_untrained_and_shared_on_request(
    clicked, careful, lead, folder, slide
):
    model = model_from_bytes(download(careful, clicked.model_id), "model").anonymous()
    lead.add_file(lead.client.createFolder(folder["_id"], "models"), "v1.model", model.to_bytes())
    lead.add_file(folder, "svgpcr.yaml", b"model: models/v1.model")
    lead.run("RunSVGPCR", file_id(slide), share="true", metadata="true")
    assert lead.stored("model", folder) == []
    [layer] = careful.layers(slide)
    assert mark(layer)["elements_hash"] == mark(clicked.layer)["elements_hash"]
    areas = lead.client.getItem(slide["_id"])["meta"]["svgpcr_areas"]["areas"]
    assert {area["class"]: area["mm2"] for area in areas} == mark(layer)["areas_mm2"]


@pytest.mark.parametrize(
    ("settings", "options", "reason"),
    [
        (b"", {}, "outline at least two"),
        (b"model: gone.model", {}, "gone.model"),
        (b"model: svgpcr.yaml", {}, "not a svgpcr model"),
        (b"", {"metadata": "true"}, "may not write"),
        (b"", {"metadata": "true", "region": VIEW}, "whole slide"),
        (b"", {"region": "5000, 5000, 10, 10"}, "outside"),
        (b"", {"overlap": "2"}, "overlap"),
        (b"", {"mpp": "fine"}, "pixel size (µm) must be a number"),
    ],
)
def test_a_job_that_cannot_be_done_says_why(
    lead, careful, folder, slide, settings, options, reason
):
    lead.add_file(folder, "svgpcr.yaml", settings)
    _, job = careful.run("RunSVGPCR", file_id(slide), status=None, **options)
    assert reason in job.reason.lower()
    assert careful.layers(slide) == []


def test_a_model_is_shared_on_request_by_someone_who_may_write(
    clicked, careful, careless, lead, crowd
):
    _, job = careful.run("TrainSVGPCR", clicked.folder["_id"], share="true", status=1)
    assert "may not write" in job.reason

    set_access(lead, clicked.folder, [(lead, OWN), (careful, WRITE), (careless, READ)])
    try:
        _, job = careful.run("TrainSVGPCR", clicked.folder["_id"], share="true")
    finally:
        set_access(lead, clicked.folder, [(lead, OWN), *((one, READ) for one in crowd.values())])
    private, shared = (careful.client.getItem(key) for _, key in job.stored)
    assert private["_id"] == clicked.model["_id"]
    assert download(careless, shared["meta"]["svgpcr"]["model"]) == download(
        careful, clicked.model_id
    )
    assert careful.login.encode() in download(careless, shared["meta"]["svgpcr"]["report"])
    assert lead.study(clicked.folder).slide_names == ["slide-1", "slide-2", "unseen"]


def test_evaluate_stores_a_private_table(clicked, careful, lead):
    options = {"truth": careful.login, "methods": "svgp-mv, raykar"}
    _, job = careful.run("EvaluateSVGPCR", clicked.folder["_id"], **options)
    [(_, item)] = job.stored
    files = {file["name"]: file["_id"] for file in careful.client.listFile(item)}
    rows = download(careful, files["results.csv"]).decode().splitlines()
    assert [row.split(",")[0] for row in rows] == ["method", "svgp-mv", "raykar"]
    assert not lead.can_read(f"item/{item}")


def test_suggest_stores_tables_and_private_layers_and_replaces_them(clicked, careful, lead):
    def suggested(person):
        layers = [layer for item in clicked.items.values() for layer in person.layers(item)]
        return [layer for layer in layers if mark(layer)["kind"] in ("review", "plan")]

    careful.run("SuggestSVGPCR", clicked.folder["_id"], region_um=64)
    _, job = careful.run("SuggestSVGPCR", clicked.folder["_id"], reviews=1, regions=1, region_um=64)
    layers = suggested(careful)
    assert sum(len(layer["annotation"]["elements"]) for layer in layers) == 1 + 3
    assert suggested(lead) == []
    files = careful.client.listFile(dict(job.stored)["suggestions"])
    assert {"plan.csv", "review.csv"} <= {file["name"] for file in files}
    for layer in layers:
        careful.client.delete(f"annotation/{layer['_id']}")


def test_the_local_commands_take_folders_and_slides_on_the_server(
    clicked, careful, svgpcr, logged_in, girder_server, generated, tmp_path
):
    logged_in(careful)
    checked = json.loads(svgpcr("check", f"girder:{clicked.folder['_id']}", "--json").stdout)
    local = json.loads(svgpcr("check", generated.folder, "--json").stdout)
    assert checked["slides"]["slide-1"][careful.login] == local["slides"]["slide-1"]["careful"]

    (tmp_path / "model").write_bytes(download(careful, clicked.model_id))
    link = f"{girder_server.url}/histomics#?image={clicked.unseen['_id']}&bounds=0"
    svgpcr("predict", tmp_path / "model", link, "-o", tmp_path / "served")
    svgpcr("predict", tmp_path / "model", generated.held_out, "-o", tmp_path / "local")
    served, local = (
        shapes_of(json.loads((tmp_path / where / "unseen.json").read_text()))
        for where in ("served", "local")
    )
    assert min(dice(served, local).values()) > 0.98
    assert min(dice(served, shapes_of(clicked.layer["annotation"])).values()) > 0.999
