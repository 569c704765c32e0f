"""Studies on which the published model, or a careless implementation, goes wrong."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from svgpcr.errors import StudyError
from svgpcr.model import methods
from svgpcr.model.svgp.training import KERNEL_STEPS, MAX_PASSES
from svgpcr.model.votes import Votes


def one_class_each(problem):
    n_items = len(problem.truth)
    return Votes(np.arange(n_items), problem.truth, problem.truth, n_items, 3, 3)


@pytest.mark.parametrize(("separation", "shares"), [(3.0, None), (1.8, [0.55, 0.3, 0.15])])
def test_people_who_each_draw_one_class_teach_as_well_as_one_who_draws_all(
    clouds, separation, shares
):
    problem = clouds(separation=separation, shares=shares)
    data = problem.training_set(one_class_each(problem))
    crowd, plain = (methods.fit(method, data).classifier for method in ("svgpcr", "svgp-mv"))
    assert problem.recall(crowd).mean() > problem.recall(plain).mean() - 0.01
    assert problem.recall(crowd).min() > problem.recall(plain).min() - 0.02


def test_the_papers_model_refuses_one_class_each(clouds):
    problem = clouds()
    with pytest.raises(StudyError, match="each drew that one class"):
        methods.fit("svgpcr", problem.training_set(one_class_each(problem)), paper=True)


@pytest.mark.parametrize("paper", [False, True])
def test_a_one_way_habit_lands_at_said_tumor_true_stroma(clouds, person, paper):
    tumor, stroma = 0, 1
    problem = clouds(3000)
    votes = problem.vote([person(0.4, says=tumor, among=[stroma]), person(0.05), person(0.05)])
    fit = methods.fit("svgpcr", problem.training_set(votes), paper=paper)
    assert fit.reliability[0, tumor, stroma] == pytest.approx(0.4, abs=0.05)
    assert fit.reliability[0, stroma, tumor] < 0.03
    assert len(fit.classifier.locations) == (100 if paper else 128)


@pytest.mark.parametrize("expert_share", [0.05, 0.3])
def test_the_map_follows_an_expert_against_four_who_share_an_error(clouds, expert_share):
    problem = clouds(12_000, separation=4.0)

    def is_mistaken(features, truth):
        return (truth == 1) & (features[:, 5] > -0.5)

    said = np.where(is_mistaken(problem.features, problem.truth), 0, problem.truth)
    labels = np.column_stack([said] * 4 + [problem.truth])
    labels[int(12_000 * expert_share) :, 4] = -1
    item, annotator = np.nonzero(labels >= 0)
    votes = Votes(item, annotator, labels[item, annotator], 12_000, 5, 3)
    disputed = problem.test_features[is_mistaken(problem.test_features, problem.test_truth)]

    def called_right(fit):
        return (fit.classifier.probabilities(torch.tensor(disputed)).argmax(1) == 1).float().mean()

    four = votes.where(votes.annotator < 4)
    named = methods.fit("svgpcr", problem.training_set(votes, experts=[4]))
    assert called_right(named) > 0.85
    assert called_right(methods.fit("svgpcr", problem.training_set(four))) < 0.3
    np.testing.assert_array_equal(named.reliability[4], np.eye(3))


def test_an_expert_who_draws_one_class_does_not_spread_it(clouds):
    problem = clouds(separation=2.0)
    everything, tumor = np.arange(1500), np.flatnonzero(problem.truth == 0)[:150]
    item = np.r_[everything, everything, tumor]
    votes = Votes(item, np.repeat([0, 1, 2], [1500, 1500, 150]), problem.truth[item], 1500, 3, 3)
    named, plain = (
        methods.fit("svgpcr", problem.training_set(votes, experts)) for experts in ([2], [])
    )
    assert problem.recall(named.classifier).mean() > problem.recall(plain.classifier).mean() - 0.03


def test_one_annotator_gives_the_plain_gp(clouds, person):
    problem = clouds(600)
    data = problem.training_set(problem.vote([person(0.2)]))
    crowd, plain = methods.fit("svgpcr", data), methods.fit("svgp-mv", data)
    np.testing.assert_array_equal(crowd.true_label_proba.argmax(axis=1), data.votes.label)
    np.testing.assert_allclose(*(problem.recall(each.classifier) for each in (crowd, plain)), 0.02)


def test_people_who_share_no_item_are_rated_through_the_classifier(clouds, person):
    problem = clouds(3000)
    people = [person(0.05), person(0.05), person(0.5, says=0)]
    fit = methods.fit("svgpcr", problem.training_set(problem.vote(people, shared=0)))
    assert problem.recall(fit.classifier).min() > 0.92
    np.testing.assert_allclose(fit.reliability, people, atol=0.1)


def test_a_class_drawn_once_is_kept(clouds, person):
    problem = clouds(3000, separation=5.0, shares=[0.6, 0.39, 0.01])
    votes = problem.vote([person(0.1, says=0, among=[1]), person(), person()])
    votes = votes.where((votes.label != 2) | (votes.annotator == 0))
    fit = methods.fit("svgpcr", problem.training_set(votes).on(np.unique(votes.item)))
    assert problem.recall(fit.classifier).min() > 0.8


def test_weights_undo_a_sampling_floor(clouds, person):
    problem = clouds(4000, separation=4.0)
    votes = problem.vote([person(0.3, says=0), person(0.05)], shared=0)
    is_thinned = votes.label != 0
    kept = np.flatnonzero(~is_thinned | (np.random.default_rng(0).random(4000) < 0.25))
    weight = np.where(is_thinned, 4, 1).astype(np.float32)
    data = replace(problem.training_set(votes), weight=weight).on(kept)
    assert methods.fit("svgpcr", data).reliability[0, 0, 1] == pytest.approx(0.3, abs=0.07)


def test_training_stops_early_once_the_bound_is_level(clouds, person):
    problem, done = clouds(), []
    data = problem.training_set(problem.vote([person(0.2)] * 3))
    curve = methods.fit("svgpcr", data, on_step=done.append).curve
    assert len(curve) < KERNEL_STEPS + MAX_PASSES
    assert curve[0] < curve[-1] == pytest.approx(curve[-2], abs=1e-3)
    assert done == sorted(done) and done[-1] == 1
