import json
from pathlib import Path

import yaml

from svgpcr import __version__
from svgpcr.trained.model import load_model
from svgpcr.workflows.describe import Training

ROOT = Path(__file__).parents[2]


def test_a_model_is_described_alike_when_published_and_names_nobody(svgpcr, small_model, tmp_path):
    svgpcr("publish", small_model, "-o", tmp_path / "published")
    own, published = (
        json.loads(svgpcr("describe", path, "--json").stdout)
        for path in (small_model, tmp_path / "published")
    )
    assert published == own | {"published": True} != own
    model = load_model(small_model)
    assert (own["hash"], own["version"], own["mpp"]) == (
        model.hash,
        __version__,
        model.features.mpp,
    )
    printed = " ".join(svgpcr("describe", small_model).stdout.split())
    assert own["methods"] in printed
    assert "by 3 annotators on 2 slides" in own["methods"]
    assert not any(name in printed for name in (*model.annotators, "slide-1"))


def test_a_model_of_format_1_is_described_as_it_was_made(svgpcr):
    printed = svgpcr("describe", ROOT / "tests" / "formats" / "1" / "model.svgpcr").stdout
    assert "svgpcr 0.1" in printed and "vgg16" in printed


def test_the_citation_file_has_the_keys_that_its_format_requires():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    assert {"cff-version", "message", "title", "authors"} <= citation.keys()


def test_a_large_area_is_written_out():
    training = Training(300, 20, 0, {"tumor": 1000.0, "stroma": 234.5})
    assert str(training) == "1,230 mm² of drawings by 20 annotators on 300 slides"
