"""A study's results on a Girder folder: verdicts, the table, patients, and saved models."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from svgpcr.errors import StudyError
from svgpcr.simulate.slide import write_slide
from tests.client.archive import download, file_id, mark, shapes_of, square


def rows_of(content):
    return list(csv.DictReader(content.decode().splitlines()))


def test_the_table_of_a_folder_is_the_same_from_a_job_and_from_the_command(
    clicked, careful, lead, folder, slide, svgpcr, logged_in, tmp_path
):
    write_slide(tmp_path / "=blank.tiff", np.full((256, 256, 3), 255, np.uint8), 0.5)
    blank = lead.add_slide(folder, tmp_path / "=blank.tiff")
    lead.client.addMetadataToItem(slide["_id"], {"Patient ID": "P-7"})
    lead.draw(slide, square("bed", 100, 100, 300))
    for item in (slide, blank):
        careful.run("PredictSVGPCR", file_id(item), clicked.model_id)
    [layer], [empty] = careful.layers(slide), careful.layers(blank)
    assert (mark(empty)["verdict"], mark(layer)["verdict"]) == ("doubtful", "ok")
    assert empty["annotation"]["description"].startswith("Doubtful: No tissue was found")
    assert layer["annotation"]["description"].startswith("Areas: ")

    ratio = "tsr=tumor/tumor+stroma"
    _, job = careful.run("MeasureSVGPCR", folder["_id"], ratios=ratio)
    stored = careful.client.getItem(dict(job.stored)["table"])["meta"]["svgpcr"]
    nothing, row = rows = rows_of(download(careful, stored["table"]))
    areas = mark(layer)["areas_mm2"]
    assert (nothing["slide"], nothing["verdict"], row["patient"]) == ("'=blank", "doubtful", "P-7")
    assert float(row["tsr"]) == pytest.approx(areas["tumor"] / (areas["tumor"] + areas["stroma"]))
    assert download(careful, stored["sheet"]).count(b"<img") == 2
    assert not lead.can_read(f"file/{stored['table']}/download")
    assert "no map" in lead.run("MeasureSVGPCR", folder["_id"], status=1)[1].reason

    logged_in(careful)
    command = "measure", f"girder:{folder['_id']}", "--no-sheet", "-o"
    svgpcr(*command, tmp_path / "all.csv", "--ratio", ratio)
    assert rows_of((tmp_path / "all.csv").read_bytes()) == rows
    svgpcr(*command, tmp_path / "bed.csv", "--within", "BED")
    bed = shapes_of(square("bed", 100, 100, 300))["bed"]
    inside_mm2 = (shapes_of(layer["annotation"])["tumor"] & bed).area * 0.0005**2
    assert pd.read_csv(tmp_path / "bed.csv")["tumor_mm2"][1] == pytest.approx(inside_mm2, abs=1e-7)


def test_a_stored_model_is_described_and_scored_on_a_folder(
    clicked, careful, svgpcr, logged_in, tmp_path
):
    logged_in(careful)
    model, study = f"girder:{clicked.model['_id']}", clicked.folder["_id"]
    described = json.loads(svgpcr("describe", model, "--json").stdout)
    assert described["hash"] == mark(clicked.layer)["model"]

    svgpcr(
        "evaluate", f"girder:{study}", "--model", model, "--truth", careful.login, "-o", tmp_path
    )
    _, job = careful.run("EvaluateSVGPCR", study, model=clicked.model_id, truth=careful.login)

    files = {one["name"]: one["_id"] for one in careful.client.listFile(job.stored[0][1])}
    by_slide = rows_of(download(careful, files["by_slide.csv"]))
    assert {row["model"] for row in by_slide} == {described["hash"]}
    assert by_slide == rows_of((tmp_path / "by_slide.csv").read_bytes())


def test_the_consensus_of_a_folder_is_written_locally(
    clicked, careful, careless, svgpcr, logged_in, tmp_path
):
    logged_in(careful)
    model, study = f"girder:{clicked.model['_id']}", f"girder:{clicked.folder['_id']}"

    svgpcr("consensus", study, "--model", model, "-o", tmp_path)

    assert {path.stem for path in tmp_path.glob("*.labels.tiff")} == {
        f"slide-{number}.labels" for number in (1, 2)
    }
    assert json.loads((tmp_path / "slide-2.json").read_bytes())["elements"]
    pairs = pd.read_csv(tmp_path / "dice.csv")
    assert {careful.login, careless.login} <= {*pairs.annotator_a, *pairs.annotator_b}


def test_patients_come_from_slides_csv_or_else_from_metadata(lead, folder, generated):
    given = {"a": {"patient": "Lee"}, "b": {"PatientID": " LEE"}, "c": {"patient_id": 7}}
    given |= {"d": {"patient": "N/A"}, "e": {"patient": "overruled"}}
    for name, metadata in given.items():
        item = lead.add_slide(folder, generated.held_out, f"{name}.tiff")
        lead.client.addMetadataToItem(item["_id"], metadata)
    lead.add_file(folder, "slides.csv", b"slide;patient;mpp\r\ne.tiff;Kim;0,25\r\n")

    study = lead.study(folder)

    assert list(map(study.config.patient_of, given)) == ["Lee", "Lee", "7", None, "Kim"]
    assert [study.slide(name).header.mpp for name in "de"] == [0.5, 0.25]
    other = lead.add_slide(folder, generated.held_out, "f.tiff")
    lead.client.addMetadataToItem(other["_id"], {"patient": {"age": 70}})
    with pytest.raises(StudyError, match=r"metadata of f\.tiff"):
        _ = lead.study(folder).config


def test_upload_takes_slides_csv_along_and_a_blinded_copy_keeps_its_pixel_size(
    svgpcr, logged_in, lead, careful, new_folder, generated, tmp_path
):
    folder, local = new_folder(members=[]), tmp_path / "study"
    local.mkdir()
    Image.open(generated.held_out).save(local / "bare.png")
    (local / "slides.csv").write_text("slide,patient,mpp\nbare.png,=P1,0.25")
    logged_in(lead)
    svgpcr("dsa", "upload", local, folder["_id"])
    assert lead.study(folder).config.patient_of("bare") == "=P1"
    assert "slides.csv" not in svgpcr("dsa", "upload", local, folder["_id"]).stderr

    flags = "--annotator", careful.login, "--class", "tumor", "--region-um", 32
    own = svgpcr("dsa", "assign", folder["_id"], *flags).stdout.strip().rpartition("/")[2]
    hers = careful.study({"_id": own})
    assert (hers.slide("bare").header.mpp, hers.config.patient_of("bare")) == (0.25, None)

    (local / "slides.csv").write_text("slide,patient,mpp\nbare.png,P2,0.25")
    assert "differs, and was kept" in svgpcr("dsa", "upload", local, folder["_id"]).stderr
