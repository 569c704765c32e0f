"""svgpcr.yaml and class tables, as people save them."""

import re

import pytest

from svgpcr.annotations.shapes import Label
from svgpcr.errors import StudyError
from svgpcr.study.config import ClassRule, StudyConfig
from svgpcr.study.settings import parse_config, read_settings

YAML = """\
classes:
  tumor:
    merge: [tumour, Mostly_Tumor]
    color: "#d62728"
    code: 1
  nécrose:
ignore: [ink, fold]
undrawn: stroma
experts: [no, 007]
aliases:
  careful: [careful-2]
model: published.svgpcr
"""
CONFIG = StudyConfig(
    classes=(ClassRule("tumor", ("tumour", "Mostly_Tumor"), "#d62728", (1,)), ClassRule("nécrose")),
    ignore=("ink", "fold"),
    undrawn="stroma",
    experts=("no", "007"),
    aliases={"careful": ("careful-2",)},
    model="published.svgpcr",
)
SAVED = {
    "plain": str.encode,
    "mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "spaced": lambda text: ("\n# A title\n\n" + text.replace("\n", " \n\n")).encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("classes", "Classes"),
        ("color", "COLOUR"),
        ("  ", "\t"),
        (": ", ":\u00a0"),
        ("[ink, fold]", "ink; fold"),
        ("[ink, fold]", "\n- ink\n-\n- fold"),
        ("model:", "roster:\nmodel:"),
    ],
)
def test_yaml_reads_the_same_however_it_was_saved(saved, old, new):
    assert parse_config(SAVED[saved](YAML.replace(old, new)), "svgpcr.yaml") == CONFIG


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "---\n"])
def test_an_empty_file_changes_nothing(text):
    assert parse_config(text.encode(), "svgpcr.yaml") == StudyConfig()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"undrawn: x\nexprets: [a]", "line 2: 'exprets' is not a setting. Did you mean 'experts'"),
        (b"classes:\n  x: {merges: [y]}", "Did you mean 'merge'"),
        (b"zzz: 1", "Use one of: classes"),
        (b"experts: [a]\nExperts: [b]", "given twice"),
        (b"classes:\n  x:\n    color: #ff0000", "in quotes"),
        (b"classes: {tumour: tumor}", "with merge:, color: or code:"),
        (b"classes: {x: [z], y: [Z]}", "belongs to both 'x' and 'y'"),
        (b"classes: {x: [y], y: [z]}", "belongs to both"),
        (b"classes: {x: {code: 1}, y: {code: 1}}", "code '1' belongs to both"),
        (b"classes: {x: {code: one}}", "whole number"),
        (b"aliases: {a: [c], b: [c]}", "belongs to both"),
        (b"undrawn: [a, b]", "one name or value"),
        (b"undrawn: exclude", "must be a class"),
        (b"mask_downsample: 0", "from 0.01"),
        (b"experts: [a", "not YAML"),
        (b"- experts", "`name: value`"),
        (b"experts: !!python/object/apply:os.getcwd []", "not expanded"),
        (b"experts: &a [x]\nroster: *a", "not expanded"),
        (b"experts: " + b"[" * 300, "limit of 200"),
        (b"#" * 1_000_001, "limit of 1 MB"),
        ("undrawn: nécrose".encode("cp1252"), "UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_in_yaml_is_named(content, message):
    with pytest.raises(StudyError, match=rf"^svgpcr\.yaml.*{re.escape(message)}"):
        read_settings({"svgpcr.yaml": content})


TABLE = "label,code\nother,0\nnécrose,4\n"


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        *(TABLE.replace(",", separator) for separator in (";", "\t", " | ", ", ")),
        "Our classes; version 2,,\n,,\n GT Code ,Notes,GROUP\n0,,other\n,,\n4.0,dead,nécrose\n",
        'sep=;\n"Class";"Value"\n"other";"0"\n"nécrose";"4,0"\n;\n',
    ],
    ids=range(7),
)
def test_a_table_reads_the_same_however_it_was_saved(saved, text):
    config = read_settings({"Classes.CSV": SAVED[saved](text)})
    assert config.mask_key.codes == {0: "other", 4: "nécrose"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("other,0\n", "no header"),
        (TABLE + "fat,nine", "line 4: a class needs a name and a whole number"),
        (TABLE + "fat,4", "code 4 is also 'nécrose'"),
        ("label,code,color\nfat,1,rgb(1,2,3)", "is no colour"),
        ("label,code,is_roi\nfat,1,perhaps", "neither yes nor no"),
        ("label,code,is_background_class\nfat,1,1\nx,2,1", "2 background classes"),
        ("label,code\n" + "".join(f"c{n},{n}\n" for n in range(251)), "limit of 250"),
    ],
    ids=range(7),
)
def test_a_mistake_in_a_table_is_named(text, message):
    with pytest.raises(StudyError, match=rf"^classes\.csv.*{re.escape(message)}"):
        read_settings({"classes.csv": text.encode()})


def test_other_tables_are_left_alone_and_two_class_tables_must_agree():
    files = {
        "patients.csv": b"name,code\nx,C50.9",
        "bar_codes.csv": b"name,code\nx,4711",
        "README.txt": b"The masks follow GTcodes.csv.",
        "classes.csv": TABLE.encode(),
    }
    assert read_settings(files).mask_key.codes == {0: "other", 4: "nécrose"}
    with pytest.raises(StudyError, match="Keep one"):
        read_settings(files | {"old.tsv": b"label\tGT_code\nfat\t4"})


def test_histomicstks_table_gives_colours_regions_and_background_under_yamls_names(data):
    table = (data / "annotation_files/dsa/sample_GTcodes.csv").read_bytes()
    yaml = b"classes: {stroma: [mostly_stroma]}\nignore: undetermined"
    config = read_settings({"sample_GTcodes.csv": table, "svgpcr.yaml": yaml})
    assert len(config.mask_key.codes) == 23
    assert config.classes[2] == ClassRule("mostly_tumor", color="#ff0000", codes=(1,))
    assert config.class_of(Label("evaluation_roi")) == "roi"
    assert config.class_of(Label(config.undrawn)) == "stroma"
    assert config.class_of(Label("undetermined")) == "outside_roi"
