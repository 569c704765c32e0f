from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from svgpcr.model import methods
from svgpcr.model.drawings.held_out import FOLDS, HeldOut
from svgpcr.model.drawings.weights import Targets
from svgpcr.model.interface import Run, TrainingSet
from svgpcr.model.votes import Votes

ROWS, COLUMNS = np.indices((48, 80)).reshape(2, -1) * 2
REGION = ROWS // 32 * 5 + COLUMNS // 32
STRIPES = COLUMNS // 6 % 2


def tissue(looks, annotator, label):
    """Cells whose features show which of `looks` they have, with one vote on each."""
    noise = np.random.default_rng(0).normal(size=(len(looks), 8))
    size = len(label)
    votes = Votes(np.arange(size), annotator, label, size, annotator.max() + 1, label.max() + 1)
    data = TrainingSet.of_independent_items(noise + 4 * np.eye(8)[looks], votes)
    return replace(data, region=REGION)


def mapped(fit, data):
    return fit.classifier.probabilities(torch.tensor(data.features)).argmax(dim=1).numpy()


def test_a_patch_of_wrong_labels_does_not_vouch_for_itself():
    patch = REGION == 7
    label = np.where(patch, 0, STRIPES)
    features = tissue(STRIPES, 0 * label, label).features
    telltale = np.column_stack([features, 3 * patch]).astype(np.float32)

    by_heart = LogisticRegression().fit(telltale, label).predict(telltale)
    held_out = HeldOut(telltale, REGION, 2, Run()).likelihood(Targets(label, np.ones(len(label))))
    assert np.mean(by_heart[patch] == STRIPES[patch]) < 0.7
    assert np.mean(held_out.argmax(axis=1)[patch] == STRIPES[patch]) > 0.95


def test_a_fold_is_judged_by_a_regression_on_the_others():
    random = np.random.default_rng(1)
    label = random.integers(3, size=len(ROWS))
    held_out = HeldOut(tissue(label, 0 * label, label).features, REGION, 3, Run())
    points, weight = held_out._projection.numpy(), random.random(len(label)) / 50
    inside = REGION % FOLDS == 2

    regression = LogisticRegression(fit_intercept=False, tol=1e-8)
    regression.fit(points[~inside], label[~inside], weight[~inside])
    found = held_out.likelihood(Targets(label, weight))
    odds = regression.predict_proba(points[inside]) / np.bincount(label, weight)
    assert found[inside] == pytest.approx(odds / odds.sum(axis=1, keepdims=True), abs=0.01)


def test_a_class_that_one_person_drew_in_one_patch_is_kept():
    truth = np.where((ROWS < 20) & (COLUMNS < 20), 2, STRIPES)
    data = tissue(truth, REGION % 4, truth)

    fit = methods.fit("svgpcr", data)
    assert np.mean(mapped(fit, data)[truth == 2] == 2) > 0.8
    assert np.mean(fit.true_label_proba.argmax(axis=1)[truth == 2] == 2) > 0.95


def test_a_study_of_a_single_region_is_learnt():
    data = replace(tissue(STRIPES, ROWS // 48, STRIPES), region=0 * REGION)
    assert np.mean(mapped(methods.fit("svgpcr", data), data) == STRIPES) > 0.98


@pytest.mark.cuda
def test_a_gpu_infers_the_truth_that_the_processor_does():
    data = tissue(STRIPES, REGION % 4, np.where(REGION == 7, 0, STRIPES))
    on_cpu, on_gpu = (
        methods.fit("svgpcr", data, device=torch.device(device)).true_label_proba
        for device in ("cpu", "cuda")
    )
    assert np.abs(on_gpu - on_cpu).mean() < 0.01
