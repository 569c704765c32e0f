"""Whole studies: who is credited, what is flagged, and what the command prints."""

import gc
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

from svgpcr.annotations import limits
from svgpcr.annotations.raster import rasterize
from svgpcr.annotations.shapes import Drawing
from svgpcr.errors import StudyError
from svgpcr.grid import Box, Grid
from svgpcr.slides.local import LocalSlide
from svgpcr.study.config import StudyConfig
from svgpcr.study.local import OPEN_SLIDES
from svgpcr.study.study import credited
from tests.annotations.writers import document, exported, square

TWO = (square("tumor", 0, 0, 100), square("stroma", 100, 0, 200))


def test_an_export_beside_its_slide_credits_each_document_to_its_creator(study):
    deleted = exported(document(*TWO), None, updatedId="id3")
    study.write("s.json", [exported(document(*TWO), f"id{n}") for n in (1, 2)] + [deleted])
    assert study.survey().annotators == ("id1", "id2", "id3")
    study.write("svgpcr.yaml", "aliases: {Careful: [ID1, id2]}")
    assert study.survey().annotators == ("Careful", "id3")
    assert study.areas("Careful") == {"stroma": 40_000, "tumor": 10_000}


def test_a_student_cannot_draw_in_the_experts_name(study):
    study.write("s.json", exported(document(*TWO, attributes={"annotator": "expert"}), "student"))
    assert study.survey().annotators == ("student",)
    assert "importers" in study.warnings()
    study.write("svgpcr.yaml", "importers: student")
    assert study.survey().annotators == ("expert",)


def test_a_file_in_a_persons_folder_is_hers_whatever_it_says(study):
    study.draw(*TWO, by="student", attributes={"annotator": "expert"})
    assert study.survey().annotators == ("student",)


@pytest.mark.parametrize(
    ("submitter", "importers", "annotator"),
    [
        ("id9", (), "student"),
        ("id1", (), "expert"),
        ("id9", ("Student",), "expert"),
        ("id9", ("id1",), "expert"),
        ("id9", ("expert",), "student"),
    ],
)
def test_only_the_submitter_and_importers_may_name_others(submitter, importers, annotator):
    drawing = Drawing("document", creator="id1", named="expert")
    config = StudyConfig(importers=importers)
    assert credited(drawing, config, submitter, {"id1": "student"}.get).annotator == annotator


def test_a_file_that_names_nobody_is_flagged(study):
    study.write("s.json", document(*TWO))
    assert study.survey().annotators == ("unknown",)
    assert "does not say who drew it" in study.warnings()


def test_experts_come_from_the_study_and_the_command_and_must_be_seen(study):
    for name in ("Careful", "hasty", "third"):
        study.draw(*TWO, by=name)
    study.write("svgpcr.yaml", "experts: [careful]")
    assert study.survey("HASTY").experts == ("Careful", "hasty")
    assert "hastey is named as an expert" in study.error("--expert", "hastey")
    assert "Did you mean hasty?" in study.error("--expert", "hastey")
    study.write("svgpcr.yaml", "roster: careful, absent")
    assert "absent is on the study's roster" in study.error()


def test_one_annotator_can_train_but_not_be_rated(study):
    study.draw(*TWO)
    study.survey().require_trainable()
    assert "reliability cannot be measured" in study.warnings()


def test_people_who_share_no_region_are_named(study):
    study.add_slide("t.png")
    study.draw(*TWO, by="first")
    study.draw(square("stroma", 50, 50, 20), by="second")
    study.draw(square("tumor", 300, 0, 50), by="beside")
    study.draw(*TWO, by="elsewhere", on="t")
    assert "shared with anyone else by beside, elsewhere, so" in study.warnings()


@pytest.mark.parametrize(
    ("elements", "advice"), [((), "Outline at least two"), (TWO[:1], "only one class, tumor")]
)
def test_too_few_classes_is_an_error_that_says_what_to_do(study, elements, advice):
    study.draw(*elements)
    assert advice in study.warnings()
    with pytest.raises(StudyError, match=advice):
        study.survey().require_trainable()


def test_a_class_drawn_once_is_kept_and_flagged(study):
    study.draw(*TWO, square("nerve", 500, 500, 10))
    study.draw(*TWO, by="b")
    assert study.survey().classes == ("nerve", "stroma", "tumor")
    assert [text for text in study.survey().warnings if "only once" in text] == [
        "The class nerve was drawn only once. It is kept, but draw more examples."
    ]


def test_an_ignored_class_hides_what_it_lies_on_but_not_what_lies_on_it(study):
    study.write("svgpcr.yaml", "ignore: [Fat]")
    study.draw(square("stroma", 0, 0, 100), square("fat", 0, 0, 50), square("tumor", 0, 0, 10))
    assert study.areas() == {"stroma": 7_500, "tumor": 100}


def test_colours_are_the_studys_else_the_annotators_else_distinct(study):
    red, green = {"lineColor": "rgb(255, 0, 0)"}, {"fillColor": "rgba(0,255,0,0.25)"}
    study.write("svgpcr.yaml", "classes: {fat: {color: yellow}}")
    study.draw(
        square("tumor", 0, 0, 9, **red),
        square("tumor", 10, 0, 9, **red),
        square("stroma", 20, 0, 9, lineColor="#000000", **green),
        square("blood", 30, 0, 9, **red),
        square("fat", 40, 0, 9, **green),
    )
    colors = {"blood": "#d55e00", "fat": "#ffff00", "stroma": "#00ff00", "tumor": "#ff0000"}
    assert study.survey().colors == colors


def test_the_fingerprint_follows_drawings_settings_and_slides(study):
    study.draw(*TWO)
    seen = [study.survey().fingerprint(), study.survey("a").fingerprint()]
    for change in (
        lambda: study.draw(TWO[0], square("stroma", 101, 0, 200)),
        lambda: study.write("svgpcr.yaml", "classes: {tumor: {color: red}}"),
        lambda: study.write("svgpcr.yaml", "classes: {cancer: [tumor]}"),
        lambda: Image.new("RGB", (1500, 1200), "pink").save(study.path / "s.png"),
    ):
        change()
        seen.append(study.survey().fingerprint())
    assert len(set(seen)) == 6
    assert study.survey().fingerprint() == seen[-1]


def test_a_damaged_slide_or_file_is_named_and_the_rest_are_checked(study, svgpcr):
    study.write("broken.svs", b"II*\0 cut short")
    study.write("unannotated.svs", b"never opened")
    study.add_slide("t.png")
    study.draw(*TWO)
    study.draw(*TWO, on="broken")
    study.write("annotations/a/t.json", '{"elements": [')
    result = svgpcr("check", study.path, status=1)
    assert "1 of 4 slide(s) annotated" in result.stdout
    assert "broken.svs is damaged" in result.stderr
    assert "t.json cannot be read as JSON" in result.stderr


def test_two_slides_of_one_stem_are_refused_when_annotated(study):
    study.add_slide("more/s.png")
    study.draw(*TWO)
    assert "share a name" in study.error()


def test_linked_folders_are_followed_without_looping(study, tmp_path):
    study.add_slide("../store/t.png")
    (study.path / "slides").symlink_to(tmp_path / "store")
    (tmp_path / "store" / "back").symlink_to(study.path)
    study.draw(*TWO, on="t")
    assert list(study.check()["slides"]) == ["t"]


def test_a_large_study_does_not_keep_its_slides_open(study):
    for number in range(3 * OPEN_SLIDES):
        pixels = np.full((64, 64, 3), number, np.uint8)
        tifffile.imwrite(study.path / f"{number}.tiff", pixels, tile=(32, 32))
        study.draw(*TWO, on=number)

    def open_slides():
        gc.collect()
        return sum(type(one) is LocalSlide for one in gc.get_objects())

    before, found = open_slides(), study.survey()
    for slide in found.slides:
        assert (slide.slide.read(Box(0, 0, 8, 8), 1)[..., :3] == int(slide.name)).all()
    assert open_slides() - before <= OPEN_SLIDES < len(found.slides)


def test_a_missing_or_empty_folder_is_an_error(study, svgpcr):
    assert "nowhere" in svgpcr("check", study.path / "nowhere", status=1).stderr
    (study.path / "s.png").unlink()
    assert "no slides" in study.error()


def test_too_many_classes_or_annotators_are_refused(study, monkeypatch):
    study.draw(*(square(f"class {n}", 5 * n, 0, 4) for n in range(251)))
    assert "251 classes, above the limit of 250" in study.error()
    monkeypatch.setattr(limits, "ANNOTATORS", 1)
    study.draw(*TWO, by="b")
    assert "2 annotators, above the limit of 1" in study.error()


def test_the_table_gives_each_persons_area(study, svgpcr):
    study.draw(*TWO)
    study.draw(TWO[0], by="b")
    lines = svgpcr("check", study.path, "--expert", "b").stdout.splitlines()
    assert [line.split() for line in lines[2:]] == [
        ["Annotator", "Slides", "stroma", "(Mpx)", "tumor", "(Mpx)"],
        ["a", "1", "0.0400", "0.0100"],
        ["b", "(expert)", "1", "-", "0.0100"],
    ]


def test_check_does_not_import_torch(study):
    study.draw(*TWO)
    command = [sys.executable, "-X", "importtime", "-m", "svgpcr_cli", "check", study.path]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "shapely" in imported and "torch" not in imported


def test_bcss_is_read_as_published(study, data, svgpcr):
    shutil.copy(data / "bcss/gtruth_codes.tsv", study.path)
    shutil.copytree(data / "bcss/masks", study.path / "annotations/expert")
    (study.path / "slides").symlink_to(data / "bcss/slides")
    counts = np.bincount(np.asarray(Image.open(data / "bcss/masks/A0D2.png")).ravel())
    areas = {"tumor": counts[1], "stroma": counts[2], "necrosis_or_debris": counts[4]}
    assert study.check()["slides"]["A0D2"] == {"expert": areas}
    table = svgpcr("check", study.path).stdout
    assert "stroma (mm²)" in table and f"{counts[2] * 0.3**2 / 1e6:.4f}" in table


def test_the_real_crowds_votes_equal_its_masks_pixel_for_pixel(study, data):
    names = ["other", "tumor", "stroma", "inflammation", "necrosis", "ignore"]
    study.write("classes.csv", "code,label\n" + "\n".join(f"{n},{x}" for n, x in enumerate(names)))
    (study.path / "slides").symlink_to(data / "bcss_crowd/patches")
    (study.path / "annotations").symlink_to(data / "bcss_crowd/masks")
    found = study.survey()
    assert found.annotators == ("NP1", "NP2", "NP21", "NP3", "NP8", "expert")
    assert sum(len(slide.drawn) for slide in found.slides) == 31
    for slide in found.slides:
        for annotator, areas in slide.drawn.items():
            mask = Image.open(data / "bcss_crowd/masks" / annotator / f"{slide.name}.png")
            codes = np.array([5, *map(names.index, areas)])
            voted = codes[rasterize(list(areas.values()), Grid(1), Box(0, 0, 512, 512))]
            np.testing.assert_array_equal(voted, mask)
