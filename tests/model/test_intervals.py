from dataclasses import replace

import numpy as np
import pytest

from svgpcr.model.interface import TrainingSet
from svgpcr.model.intervals import BY_SAID, BY_TRUE, intervals
from svgpcr.model.reliability import mean_reliability
from svgpcr.model.votes import Votes

HABIT = np.array([[0.7, 0.3], [0.3, 0.7]])


def rated(n_people, n_regions, run_length, n_classes=2):
    """Everyone labels regions of 60 items, and is right or wrong for `run_length` at a time."""
    random, n_items = np.random.default_rng(0), n_regions * 60
    truth = np.arange(n_items) % 2
    is_wrong = np.repeat(random.random((n_items // run_length, n_people)) < 0.3, run_length, axis=0)
    item, annotator = np.indices(is_wrong.shape).reshape(2, -1)
    votes = Votes(item, annotator, truth[item] ^ is_wrong.ravel(), n_items, n_people, n_classes)
    data = TrainingSet.of_independent_items(np.zeros((n_items, 1)), votes)
    return replace(data, region=np.arange(n_items) // 60), np.eye(n_classes)[truth]


def around(data, truth, axis=BY_TRUE, regions_a_slide=10**6):
    slide = data.region // regions_a_slide
    return intervals(data, truth, mean_reliability(data, truth), axis, slide)


def covered(low, high):
    return np.mean((low <= HABIT) & (high >= HABIT))


@pytest.mark.parametrize("axis", [BY_TRUE, BY_SAID])
@pytest.mark.parametrize(("run_length", "widest"), [(60, 0.4), (10, 0.3)])
def test_intervals_hold_the_habit_however_long_mistakes_run(run_length, widest, axis):
    low, high = around(*rated(300, 30, run_length), axis)
    assert covered(low, high) > 0.93
    assert np.mean(high - low) < widest


def test_mistakes_that_go_by_slide_widen_the_intervals():
    data, truth = rated(100, 240, run_length=20 * 60)
    assert covered(*around(data, truth)) < 0.8
    assert covered(*around(data, truth, regions_a_slide=20)) > 0.9


def test_what_cannot_be_known_spans_everything():
    low, high = around(*rated(1, 30, 10))
    np.testing.assert_array_equal(high - low, 1)
    low, high = around(*rated(2, 30, 10, n_classes=3))
    np.testing.assert_array_equal((high - low)[..., 2], 1)


def test_an_expert_is_certain():
    data, truth = rated(2, 30, 10)
    low, high = around(replace(data, expert=np.array([True, False])), truth)
    np.testing.assert_array_equal([low[0], high[0]], [np.eye(2)] * 2)
