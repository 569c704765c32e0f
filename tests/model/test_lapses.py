import numpy as np

from svgpcr.model.lapses import attention, attentive_labels
from svgpcr.model.votes import Votes


def test_a_patch_of_one_label_over_striped_tissue_is_a_lapse():
    rows, columns = np.indices((20, 40)).reshape(2, -1) * 2
    truth = columns // 6 % 2
    label = np.where(columns >= 40, 0, truth)
    items = np.arange(len(label))
    votes = Votes(items, 0 * items, label, len(items), 1, 2)
    log_reliability = np.log([[[0.97, 0.5], [0.03, 0.5]]])
    belief = np.where(np.eye(2)[truth], 0.85, 0.15) * np.exp(votes.evidence(log_reliability))
    belief /= belief.sum(axis=1, keepdims=True)

    places = np.column_stack([columns, rows, 0 * rows])
    looking = attention(votes, places, belief, log_reliability)
    assert looking[columns < 32].mean() > 0.8
    assert looking[columns > 48].mean() < 0.1
    labels, weight = attentive_labels(votes, looking, belief)
    assert np.average(labels != truth, weights=weight) < np.mean(label != truth) / 5
