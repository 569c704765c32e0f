"""Which of a folder's files are slides, drawings and tables, and what slides.csv says."""

import os

import pytest

from svgpcr.errors import StudyError
from svgpcr.study.local import LocalStudy, open_slide
from svgpcr.study.slide_table import parse_slide_table
from tests.annotations.writers import square
from tests.slides.writers import dicom, ome, picture

TUMOR = square("tumor", 0, 0, 200)


@pytest.mark.parametrize("name", ["case", "case.ome", "CASE.ome.tif"])
def test_a_drawing_may_leave_out_its_slides_ome(study, name):
    ome(study.path / "case.ome.tif", picture())
    study.draw(TUMOR, on=name)
    assert study.check()["slides"] == {"case.ome": {"a": {"tumor": 40_000}}}


def test_a_dicom_folder_is_one_slide(study):
    dicom(study.path / "case", picture())
    study.draw(TUMOR, on="case")
    assert LocalStudy(study.path).slide_names == ["case", "s"]
    assert study.check()["slides"] == {"case": {"a": {"tumor": 40_000}}}


def test_names_in_latin_1_work_from_check_to_map(study, svgpcr, small_model, tmp_path):
    name = os.fsdecode(b"M\xfcller")
    slide = ome(study.path / f"{name}.tif", picture(256, 256))
    study.draw(TUMOR, by=name, on=name)
    assert study.check()["slides"] == {"Müller": {"Müller": {"tumor": 40_000}}}
    svgpcr("predict", small_model, slide, "-o", tmp_path / "maps")
    assert (tmp_path / "maps" / "Müller.json").exists()


def test_subfolders_that_may_be_people_are_named(study):
    study.draw(TUMOR, by="round1/a")
    study.draw(square("stroma", 0, 0, 200), by="round1/b")
    assert "round1 is taken as one person" in study.warnings()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("barcodes.csv", "name,code\ns,4711\n"),
        ("zipcodes.txt", "04711\n"),
        ("slide_codes.csv", "slide,barcode\ns,4711\n"),
        ("icd-o_codes.csv", "code,name\n8500/3,ductal carcinoma\n"),
    ],
)
def test_tables_of_other_codes_are_left_alone(study, name, text):
    study.write(name, text)
    study.write("tissue_codes.csv", "label,code\ntumor,1\n")
    assert LocalStudy(study.path).config.mask_key.codes == {1: "tumor"}


def test_slides_csv_overrules_a_header_and_a_flag_overrules_both(study):
    (study.path / "scans").mkdir()
    path = ome(study.path / "scans" / "case.ome.tif", picture())
    study.write("slides.csv", "slide,patient,mpp\ncase,P1,0.25\ngone,P2,\n")
    study.draw(TUMOR, on="case")
    (slide,) = study.survey().slides
    assert (slide.patient, slide.slide.header.mpp, open_slide(path).header.mpp) == (
        "P1",
        0.25,
        0.25,
    )
    assert "rows that match no slide, and were not used: gone" in study.warnings()
    assert "0.0400" in study._svgpcr("check", study.path, "--force-mpp", 1).stdout


def test_slides_csv_holds_for_the_subfolders_of_a_cohort_with_no_drawings(tmp_path, monkeypatch):
    for name in "cohort/batch", "elsewhere":
        (tmp_path / name).mkdir(parents=True)
        ome(tmp_path / name / "case.tif", picture())
    (tmp_path / "cohort" / "slides.csv").write_text("slide,mpp\ncase,0.25\n")
    monkeypatch.chdir(tmp_path / "cohort")
    assert open_slide("batch/case.tif").header.mpp == 0.25
    assert open_slide("../elsewhere/case.tif").header.mpp == 0.5


@pytest.mark.parametrize(
    "name", ["scans/slides.csv", "slides.tsv", "Slides.csv.csv", "classes.xlsx", "svgpcr.yaml.txt"]
)
def test_settings_that_are_misnamed_or_misplaced_are_named(study, name):
    study.write(name, "slide,mpp\ns,0.25\n")
    assert f"{name} was not read" in study.warnings()


def test_a_slides_csv_with_no_known_column_is_named(study):
    study.write("slides.csv", "slide,donor,resolution\ns,P1,0.25\n")
    assert "gives no patient or pixel size" in study.warnings()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "slide,patient,mpp\na,Zoë,0.25\nb,,\n",
        "file,subject,µm/px\na,Zoë,.25\nb,,\n",
        "sep=;\r\nSlide;Patient;MPP\r\na.svs;Zoë;0,25\r\nb.svs;;\r\n;;\r\n",
        "Cohort 1\n\nPixel size (µm)\tPatient ID\tSlide ID\n2.50E-01\tZoë \tA\n#N/A\t-\tB\n",
        "Slide (file);Patient;µm per pixel (x)\na;Zoë;0.25\nb;;\n",
        '"","slide","patient","mpp"\n"1","C:\\scans\\a.svs","Zoë",0.25\n"2","x/b.svs",NA,NA\n',
    ],
)
def test_slides_csv_reads_the_same_however_it_was_saved(text, encoding):
    rows = parse_slide_table(text.encode(encoding), "slides.csv")
    found = {key: (row.patient, row.mpp) for key, row in rows.items()}
    assert found == {"a": ("Zoë", 0.25), "b": (None, None)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"slide,mpp\na,40x\n", "line 2: '40x' is no pixel size"),
        (b"slide,mpp\na,250\n", "line 2: '250' is no pixel size"),
        (b"slide,mpp\na,1,5\n", "line 2: .* no more cells than the header"),
        (b"slide,mpp\na,0.5\na.svs,0.25\n", "line 3: a.svs has another row"),
        (b"a,P1,0.5\n", "no header with the column"),
        (b"slide,patient\na,Zo\xeb\n", "Save it again as UTF-8"),
    ],
)
def test_a_mistake_in_slides_csv_is_named(content, message):
    with pytest.raises(StudyError, match=message):
        parse_slide_table(content, "slides.csv")
