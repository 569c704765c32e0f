"""The tasks, from their command line to what they leave on a real Girder."""

import json
import re

import pytest
import shapely
from PIL import Image

from svgpcr.errors import ServerError
from svgpcr.maps.dice import dice
from svgpcr.simulate.slide import COLORS
from svgpcr.trained.model import model_from_bytes
from svgpcr_client.fetch import fetch
from svgpcr_client.rest.server import Server
from svgpcr_client.results.storage import private_folder
from tests.client.archive import (
    OWN,
    READ,
    WRITE,
    download,
    file_id,
    mark,
    set_access,
    shapes_of,
    square,
)

VIEW = "100, 100, 300, 200"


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
        "PredictSVGPCR",
        file_id(slide),
        clicked.model_id,
        as_annotator=careless.login.upper(),
        **wanted,
    )
    layers = careful.layers(slide)
    assert [(mark(layer)["kind"], mark(layer).get("as")) for layer in layers] == [
        ("uncertainty", None),
        ("consensus", None),
        ("tissue", careless.login),
        ("tissue", None),
    ]
    assert all(layer["annotation"]["elements"] for layer in layers[1:])
    colors = [{one["lineColor"] for one in layer["annotation"]["elements"]} for layer in layers]
    assert colors[0] and not colors[0] & colors[3]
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


def test_the_latest_evaluation_is_the_last_even_if_shared(clicked, careful, lead, crowd, tmp_path):
    options = {"truth": careful.login.upper(), "methods": "SVGP-MV, raykar", "share": "true"}
    older = private_folder(careful.server).item(
        "Old", kind="evaluation", study=clicked.folder["_id"]
    )
    members = [(one, READ) for one in crowd.values()]
    set_access(lead, clicked.folder, [(lead, OWN), *members[1:], (careful, WRITE)])
    try:
        _, job = careful.run("EvaluateSVGPCR", clicked.folder["_id"], **options)
    finally:
        set_access(lead, clicked.folder, [(lead, OWN), *members])
    (_, item), (_, shared) = job.stored
    files = {file["name"]: file["_id"] for file in careful.client.listFile(item)}
    rows = download(careful, files["results.csv"]).decode().splitlines()
    assert [row.split(",")[0] for row in rows] == ["method", "svgp-mv", "raykar"]
    assert (lead.can_read(f"item/{item}"), lead.can_read(f"item/{shared}")) == (False, True)
    state = careful.client.get(f"svgpcr/item/{clicked.unseen['_id']}")
    assert state["evaluationFileId"] == files["evaluation.html"]
    assert tmp_path / "evaluation" / "results.csv" in fetch(
        careful.server, clicked.folder, tmp_path
    )
    careful.client.delete(f"item/{older['_id']}")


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


def test_the_latest_model_is_that_of_the_last_run_even_if_it_was_made_earlier(
    clicked, careful, tmp_path
):
    def latest(**options):
        careful.run("TrainSVGPCR", clicked.folder["_id"], **options)
        list(fetch(careful.server, clicked.folder, tmp_path))
        report = careful.client.get(f"svgpcr/item/{clicked.unseen['_id']}")["reportFileId"]
        assert (tmp_path / "model" / "report.html").read_bytes() == download(careful, report)
        return report

    plain = clicked.model["meta"]["svgpcr"]["report"]
    assert latest(experts=careful.login.upper()) != plain
    assert latest() == plain
    for item in careful.stored("model", clicked.folder):
        if item["_id"] != clicked.model["_id"]:
            careful.client.delete(f"item/{item['_id']}")


def test_any_file_of_a_stored_model_stands_for_it_and_a_name_tells_a_map(clicked, careful, slide):
    [table] = (f for f in careful.client.listFile(clicked.model["_id"]) if "people" in f["name"])
    careful.run("PredictSVGPCR", file_id(slide), table["_id"], region=VIEW, overlap="0,5")
    careful.run("PredictSVGPCR", file_id(slide), table["_id"], region="0,0,64,64", share="true")
    private, shared = (layer["annotation"] for layer in careful.layers(slide))
    time = r"SVGPCR tissue map, 20\d\d-\d\d-\d\d \d\d:\d\d UTC"
    assert re.fullmatch(rf"{time}, 0\.15 × 0\.10 mm, private", private["name"])
    assert re.fullmatch(rf"{time}, 0\.03 × 0\.03 mm, shared", shared["name"])
    assert (private["display"], shared.get("display")) == ({"visible": True}, None)


def test_a_job_revokes_a_token_that_was_made_for_it_even_if_it_fails(girder_server, careful, slide):
    token = girder_server.single_use_token(careful.account)
    careful.run("RunSVGPCR", file_id(slide), token=careful.token, status=1)
    assert careful.client.get("user/me")["_id"] == careful.id
    _, job = careful.run("RunSVGPCR", file_id(slide), token=token, status=1)
    assert "at least two" in job.reason
    with pytest.raises(ServerError, match="expired"):
        Server(girder_server.api_url, token).seconds_left()


def test_a_slide_with_no_pixel_size_stops_no_other_and_counts_once_it_has_one(
    clicked, careful, lead, generated, tmp_path
):
    Image.open(generated.held_out).save(tmp_path / "bare.png")
    bare = lead.add_slide(clicked.folder, tmp_path / "bare.png")
    try:
        if "largeImage" not in bare:  # Girder 3 does not do this for a PNG by itself.
            lead.client.post(f"item/{bare['_id']}/tiles")
        bare = lead.client.getItem(bare["_id"])
        careful.draw(bare, square("tumor", 200, 200))
        log, job = careful.run("TrainSVGPCR", clicked.folder["_id"])
        assert any("bare.png are left out" in warning for warning in job.warnings), log
        assert "the earlier model is used" in log
        lead.client.addMetadataToItem(bare["_id"], {"svgpcr_mpp": 0.5})
        careful.run("PredictSVGPCR", file_id(bare), clicked.model_id, region=VIEW)
        assert mark(careful.layers(bare)[0])["mpp"] == 0.5
        assert careful.study(clicked.folder).slide("bare").header.mpp == 0.5
    finally:
        lead.client.delete(f"item/{bare['_id']}")
