from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from svgpcr.workflows.evaluate.metrics import (
    Cells,
    Overlaps,
    cell_scores,
    over_people,
    pixel_scores,
)


def honest_cells(count, seed=0):
    """Labels drawn from the very probabilities that are given for them."""
    random = np.random.default_rng(seed)
    probabilities = random.dirichlet([0.8, 0.4, 0.2], count)
    label = random.multinomial(1, probabilities).argmax(axis=1)
    return Cells(np.arange(count) % 40, label, probabilities, random.uniform(0.5, 2, count))


def test_scores_agree_with_scikit_learn():
    cells = honest_cells(5000)
    said, weight = cells.probabilities.argmax(axis=1), {"sample_weight": cells.weight}
    expected = {
        "f1": metrics.f1_score(cells.label, said, average="macro", **weight),
        "accuracy": metrics.accuracy_score(cells.label, said, **weight),
        "log_loss": metrics.log_loss(cells.label, cells.probabilities, **weight),
        "auc": metrics.roc_auc_score(cells.label, cells.probabilities, multi_class="ovr", **weight),
    }
    scores = cell_scores(cells)
    for name, value in expected.items():
        assert scores[name].value == pytest.approx(value, abs=1e-4)
        assert scores[name].low < value < scores[name].high


def test_calibration_error_is_the_overconfidence():
    cells = honest_cells(20_000)
    certain = cell_scores(replace(cells, probabilities=np.eye(3)[cells.probabilities.argmax(1)]))
    assert cell_scores(cells)["calibration_error"].value < 0.015
    assert certain["calibration_error"].value == pytest.approx(1 - certain["accuracy"].value)
    assert np.isfinite(certain["log_loss"].value)


def test_more_cells_of_the_same_tissue_do_not_narrow_an_interval():
    cells = honest_cells(400)
    copies = Cells(*(np.repeat(column, 50, axis=0) for column in vars(cells).values()))
    few, many = (cell_scores(each)["accuracy"] for each in (cells, copies))
    assert (many.low, many.high) == pytest.approx((few.low, few.high))
    assert few.high - few.low == pytest.approx(2 * 1.96 * np.sqrt(0.27 * 0.73 / 400), rel=0.3)


def test_one_stretch_of_tissue_gives_no_interval():
    accuracy = cell_scores(replace(honest_cells(100), unit=np.zeros(100, int)))["accuracy"]
    assert accuracy.value > 0.5
    assert np.isnan([accuracy.low, accuracy.high]).all()


def test_dice_counts_unmapped_tissue_as_missed_and_skips_a_class_never_drawn():
    areas = np.array([[[6.0, 2, 0, 2], [0, 3, 1, 0], [0, 0, 0, 0]]])
    scores = pixel_scores(Overlaps.of(np.zeros(1, int), areas), ["a", "b", "c"])
    assert scores["dice(a)"].value == pytest.approx(12 / 16)
    assert scores["dice(b)"].value == pytest.approx(6 / 9)
    assert np.isnan(scores["dice(c)"].value)
    assert scores["dice"].value == pytest.approx((12 / 16 + 6 / 9) / 2)


def test_the_interval_over_people_is_students():
    estimate = over_people(np.array([0.6, 0.7, np.nan, 0.8]))
    assert (estimate.low, estimate.value, estimate.high) == pytest.approx(
        (0.4516, 0.7, 0.9484), abs=1e-4
    )
