import numpy as np
import pytest

from svgpcr.model.posterior import Purity
from svgpcr.model.votes import Votes

TABLE = np.array([[[0.7, 0.3], [0.1, 0.9]]] * 3)
MIX = np.array([0.6, 0.4])


def on_one_cell(*labels):
    return Votes(np.zeros(len(labels), int), np.arange(len(labels)), np.array(labels), 1, 3, 2)


def test_it_is_bayes_rule_with_confusion_matrices_for_people_who_draw_everything():
    confusion = np.array([[0.9, 0.4], [0.1, 0.6]])
    joint = confusion * MIX
    purity = Purity(np.array([joint / joint.sum(axis=1, keepdims=True)] * 3), MIX, np.zeros(3))
    likelihood = np.array([[0.2, 0.8]])

    expected = likelihood * MIX * confusion[0] * confusion[1] * confusion[0]
    found = purity.posterior(likelihood, on_one_cell(0, 1, 0))
    assert found == pytest.approx(expected / expected.sum(), abs=1e-5)


def test_equal_votes_that_err_together_count_once():
    even = np.full((1, 2), 0.5)
    one, three = (
        Purity(TABLE, MIX, np.ones(3)).posterior(even, on_one_cell(*[0] * n)) for n in (1, 3)
    )
    np.testing.assert_allclose([one, three], [TABLE[0, :1]] * 2)
    assert Purity(TABLE, MIX, np.zeros(3)).posterior(even, on_one_cell(0, 0, 0))[0, 0] > 0.8


def test_an_expert_stands_against_the_tissue_and_everyone_else():
    purity = Purity.counted(1000 * TABLE, np.array([False, False, True]), MIX, np.full(3, 0.5))
    assert purity.posterior(np.array([[1.0, 0.0]]), on_one_cell(0, 0, 1))[0, 1] > 0.999
