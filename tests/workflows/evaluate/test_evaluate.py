import csv
import shutil

import pytest
from PIL import Image

from svgpcr.options import METHODS

SCORES = ("f1", "accuracy", "log_loss", "auc", "dice", "calibration_error")


def table(path, *keys):
    with path.open(encoding="utf-8", newline="") as file:
        return {" ".join(row[key] for key in keys).strip(): row for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def evaluated(svgpcr, study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluated")
    return folder, svgpcr("evaluate", study.folder, "--truth", "Reference", "-o", folder).stdout


def test_every_method_gets_every_score_with_an_interval(evaluated):
    folder, printed = evaluated
    rows = table(folder / "results.csv", "method")
    assert tuple(rows) == METHODS
    for row in rows.values():
        assert float(row["auc"]) > 0.85
        assert float(row["dice"]) > 0.55
        for score in SCORES:
            assert float(row[f"{score}_low"]) < float(row[score]) < float(row[f"{score}_high"])
    assert "Whole slides were held out" in printed
    assert table(folder / "folds.csv", "fold", "slide").keys() == {"1 slide-1", "2 slide-2"}
    assert (folder / "summary.txt").read_text(encoding="utf-8").strip() in printed


def test_gold_labels_and_the_crowd_model_beat_majority_vote(evaluated):
    rows = table(evaluated[0] / "results.csv", "method")
    for better in "svgp-gold", "svgpcr":
        assert float(rows[better]["dice"]) > float(rows["svgp-mv"]["dice"]) + 0.01


def test_a_biased_person_is_matched_better_by_the_prediction_as_that_person(evaluated):
    folder, _ = evaluated
    rows = table(folder / "imitation.csv", "row", "annotator")
    biased = rows["person overcalls-tumor"]
    assert float(biased["dice"]) > float(biased["plain_dice"]) + 0.01
    assert float(rows["low"]["dice"]) < float(rows["mean"]["dice"]) < float(rows["high"]["dice"])
    assert float(rows["truth"]["dice"]) > float(rows["mean"]["dice"])
    assert "person reference" not in rows
    assert Image.open(folder / "imitation.png").width > 1000


@pytest.fixture
def one_slide(study, tmp_path):
    ignored = shutil.ignore_patterns("slide-2.*")
    return shutil.copytree(study.folder, tmp_path / "study", ignore=ignored)


def test_without_a_truth_each_persons_labels_are_predicted(svgpcr, study, evaluated, tmp_path):
    methods = "raykar,svgp-gold"
    printed = svgpcr("evaluate", study.folder, "-o", tmp_path, "--methods", methods).stdout
    (row,) = table(tmp_path / "results.csv", "method").values()
    against_truth = table(evaluated[0] / "results.csv", "method")["raykar"]
    assert 0.6 < float(row["accuracy"]) < float(against_truth["accuracy"])
    assert float(row["log_loss"]) < 0.9
    assert "Cannot train svgp-gold" in printed
    assert not (tmp_path / "imitation.csv").exists()


def test_one_slide_by_one_person_is_cut_into_bands(svgpcr, one_slide, tmp_path):
    for person in "careless", "overcalls-tumor", "reference":
        shutil.rmtree(one_slide / "annotations" / person)
    printed = svgpcr("evaluate", one_slide, "-o", tmp_path, "--methods", "svgpcr").stdout
    assert "cut into 2 bands" in printed
    assert "No region was drawn by two people" in printed
    assert float(table(tmp_path / "results.csv", "method")["svgpcr"]["accuracy"]) > 0.6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--truth", "nobody"], "Give --truth one of: careful, careless,"),
        (["--methods", "svgp-gold"], "none is named with --truth or --expert"),
        (["--methods", "svm"], "choose from svgpcr,"),
    ],
)
def test_what_cannot_be_evaluated_is_refused(svgpcr, study, tmp_path, arguments, message):
    assert message in svgpcr("evaluate", study.folder, "-o", tmp_path, *arguments, status=1).stderr
    assert not list(tmp_path.iterdir())
