from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from svgpcr.model import methods
from svgpcr.model.held_out import FOLDS, held_out_probabilities
from svgpcr.model.interface import TrainingSet
from svgpcr.model.lapses import Lapses, attentive_labels
from svgpcr.model.votes import Votes

ROWS, COLUMNS = np.indices((48, 80)).reshape(2, -1) * 2
PLACES = np.column_stack([COLUMNS, ROWS, 0 * ROWS])
REGION = ROWS // 32 * 5 + COLUMNS // 32
STRIPES = COLUMNS // 6 % 2


def drawn_by(annotator, label):
    """One vote on each cell."""
    return Votes(
        np.arange(len(label)), annotator, label, len(label), annotator.max() + 1, label.max() + 1
    )


def tissue(looks, votes):
    """Cells whose features show which of `looks` they have."""
    noise = np.random.default_rng(0).normal(size=(len(looks), 8))
    data = TrainingSet.of_independent_items(noise + 4 * np.eye(8)[looks], votes)
    return replace(data, region=REGION, places=PLACES)


def test_a_patch_of_one_label_over_striped_tissue_is_a_lapse():
    label = np.where(COLUMNS >= 80, 0, STRIPES)
    votes = drawn_by(0 * label, label)
    log_reliability = np.log([[[0.97, 0.5], [0.03, 0.5]]])
    belief = np.where(np.eye(2)[STRIPES], 0.85, 0.15) * np.exp(votes.evidence(log_reliability))
    belief /= belief.sum(axis=1, keepdims=True)

    looking = Lapses(votes, PLACES, log_reliability).attention(belief)
    assert looking[COLUMNS < 72].mean() > 0.8
    assert looking[COLUMNS > 88].mean() < 0.1
    labels, weight = attentive_labels(votes, looking, belief)
    assert np.average(labels != STRIPES, weights=weight) < np.mean(label != STRIPES) / 5


@pytest.mark.parametrize("only_where_it_is", [True, False])
def test_drawing_one_class_is_no_lapse_unless_it_covers_everything(only_where_it_is):
    truth = COLUMNS // 40 % 2
    votes = replace(drawn_by(0 * truth, 0 * truth), n_classes=2)
    votes = votes.where((truth == 0) | (not only_where_it_is))
    # The classifier is wrong about one patch of what she drew.
    belief = np.where(np.eye(2)[np.where(REGION == 0, 1, truth)], 0.98, 0.02)

    looking = Lapses(votes, PLACES, np.log([[[0.99, 0.99], [0.01, 0.01]]])).attention(belief)
    assert (looking.min() > 0.9) == only_where_it_is


def test_a_patch_of_wrong_labels_does_not_vouch_for_itself():
    patch = REGION == 7
    label = np.where(patch, 0, STRIPES)
    data = tissue(STRIPES, drawn_by(0 * label, label))
    telltale = np.column_stack([data.features, 3 * patch]).astype(np.float32)

    by_heart = LogisticRegression().fit(telltale, label).predict(telltale)
    held_out = held_out_probabilities(torch.tensor(telltale), data, label, np.ones(len(label)))
    assert np.mean(by_heart[patch] == STRIPES[patch]) < 0.7
    assert np.mean(held_out.argmax(axis=1)[patch] == STRIPES[patch]) > 0.95


def test_held_out_probabilities_are_those_of_a_regression_on_the_other_regions():
    random = np.random.default_rng(1)
    label = random.integers(3, size=len(ROWS))
    data, weight = tissue(label, drawn_by(0 * label, label)), random.random(len(label))
    features, inside = data.features / 8, REGION % FOLDS == 2

    def regression(items):
        model = LogisticRegression(fit_intercept=False, tol=1e-8)
        return model.fit(features[items], label[items], weight[items]).predict_proba(features)

    expected = 0.8 * regression(~inside) + 0.2 * regression(slice(None))
    found = held_out_probabilities(torch.tensor(features), data, label, weight)
    assert found[inside] == pytest.approx(expected[inside], abs=0.005)


def test_a_class_that_one_person_drew_in_one_patch_is_no_lapse():
    truth = np.where((ROWS < 20) & (COLUMNS < 20), 2, STRIPES)
    data = tissue(truth, drawn_by(REGION % 4, truth))

    held_out = held_out_probabilities(torch.tensor(data.features), data, truth, data.weight)
    assert held_out[truth == 2, 2].mean() > 0.8
    fit = methods.fit("svgpcr", data)
    mapped = fit.classifier.probabilities(torch.tensor(data.features)).argmax(dim=1).numpy()
    assert np.mean(mapped[truth == 2] == 2) > 0.8
    assert np.mean(fit.true_label_proba.argmax(axis=1)[truth == 2] == 2) > 0.95


def test_a_study_of_a_single_region_is_learnt():
    data = replace(tissue(STRIPES, drawn_by(ROWS // 48, STRIPES)), region=0 * REGION)
    classifier = methods.fit("svgpcr", data).classifier
    mapped = classifier.probabilities(torch.tensor(data.features)).argmax(dim=1).numpy()
    assert np.mean(mapped == STRIPES) > 0.98


@pytest.mark.cuda
def test_a_gpu_finds_the_lapses_that_the_processor_does():
    data = tissue(STRIPES, drawn_by(REGION % 4, np.where(REGION == 7, 0, STRIPES)))
    on_cpu, on_gpu = (
        methods.fit("svgpcr", data, device=torch.device(device)).true_label_proba
        for device in ("cpu", "cuda")
    )
    assert np.abs(on_gpu - on_cpu).mean() < 0.01
