"""The examples in the docs, run as they are printed."""

import json
import re
import shlex
import shutil
import textwrap
from pathlib import Path

import pandas as pd
import pytest
import shapely

from svgpcr.simulate.study import write_study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASE_0_1 = """
from pathlib import Path

from svgpcr.slides.local import LocalSlide
from svgpcr.study.local import LocalStudy
from svgpcr.study.survey import survey
from svgpcr.workflows.mapping import Mapper
from svgpcr.workflows.train import train

model = train(survey(LocalStudy(Path("study"))))
tissue_map = Mapper(model).map(LocalSlide(Path("slide.svs")))
print(tissue_map.areas_mm2)
"""


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?) *```", page.read_text(encoding="utf-8"), re.DOTALL)
    return list(map(textwrap.dedent, found))


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("docs"), small=True, faultless="pathologist")


@pytest.fixture
def folder(generated, tmp_path, monkeypatch):
    shutil.copytree(generated.folder, tmp_path / "study")
    shutil.copy(generated.held_out, tmp_path / "slide.svs")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_a_pages_python_runs_from_top_to_bottom(page, folder):
    """Of an example that needs a server, only the imports run here."""
    names = {}
    for block in blocks(page, "python"):
        needs_server = "connect(" in block
        code = "\n".join(re.findall("^from .*", block, re.MULTILINE)) if needs_server else block
        exec(compile(code, str(page), "exec"), names)
    assert names.keys() - {"__builtins__"}


def test_the_example_of_release_0_1_still_runs(folder, capsys):
    exec(RELEASE_0_1, {})
    assert re.fullmatch(r"\{'lymphocytes': 0.0\d+, .*'tumor': 0.0\d+\}\n", capsys.readouterr().out)


def test_a_study_goes_from_qupath_drawings_to_the_table(svgpcr, generated, folder):
    shutil.rmtree(folder / "study" / "annotations")
    for slide in "slide-1", "slide-2":
        features = [
            {
                "type": "Feature",
                "geometry": json.loads(shapely.to_geojson(shape)),
                "properties": {"objectType": "annotation", "classification": {"name": name}},
            }
            for name, shape in generated.truth[slide].items()
        ]
        path = folder / "study" / "annotations" / "pathologist" / f"{slide}.geojson"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    page = ROOT / "docs" / "measure.md"
    (folder / "study" / "slides.csv").write_text(blocks(page, "csv")[0])
    for line in "".join(blocks(page, "sh")[:2]).splitlines():
        svgpcr(*shlex.split(line)[1:])

    table = pd.read_csv("cohort.csv", index_col="slide")
    assert list(table.patient) == ["P01", "P02"]
    for slide, row in table.iterrows():
        stroma, tumor = (generated.truth[slide][name].area for name in ("stroma", "tumor"))
        assert row.tsr == pytest.approx(stroma / (stroma + tumor), abs=0.05)
        assert row.verdict == "ok"
    assert (folder / "cohort.html").exists()
    for slide, row in pd.read_csv("drawn.csv", index_col="slide").iterrows():
        drawn_mm2 = generated.truth[slide]["tumor"].area * 0.0005**2
        assert row.tumor_mm2 == pytest.approx(drawn_mm2, rel=0.01)
