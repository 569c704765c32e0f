from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from svgpcr.workflows.evaluate.imitation import AnnotatorDice, Imitation
from svgpcr.workflows.evaluate.metrics import Estimate
from svgpcr.workflows.evaluate.results import TITLES, Evaluation

NAME = "=1+$x_$ <script>李"


@pytest.fixture
def evaluation():
    likeness = AnnotatorDice(np.array([0.8, 0.7, np.nan]), np.array([0.6, 0.5, np.nan]))
    imitation = Imitation({NAME: likeness}, None, [{NAME: np.zeros((8, 8, 3), np.uint8)}])
    scores = dict.fromkeys([*TITLES, "dice(a)", f"dice({NAME})"], Estimate(0.5))
    return Evaluation({"svgpcr": scores}, imitation, {"a": "#ff0000", NAME: "#00ff00"}, [], [])


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_name_stays_text_and_an_unknown_score_stays_empty(evaluation, tmp_path):
    evaluation.write(tmp_path)
    rows = (tmp_path / "imitation.csv").read_text(encoding="utf-8").splitlines()
    assert rows[1] == f"person,'{NAME},0.8,0.7,,0.6,0.5,"
    assert NAME in ElementTree.parse(tmp_path / "imitation.svg").getroot().itertext()


def test_a_rerun_leaves_no_stale_imitation(evaluation, tmp_path):
    evaluation.write(tmp_path)
    written = replace(evaluation, imitation=None).write(tmp_path)
    assert set(tmp_path.glob("[!.]*")) == set(written)
    assert not list(tmp_path.glob("imitation.*"))
