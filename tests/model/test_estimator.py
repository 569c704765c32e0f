import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svgpcr import SVGPCR
from svgpcr.errors import SvgpcrError


@pytest.fixture(scope="module")
def problem(clouds):
    return clouds(90)


@pytest.fixture(scope="module")
def votes(problem, person):
    return problem.table(problem.vote([person(0.1), person(0.1), person(0.7, says=0)], shared=0.7))


@pytest.fixture(scope="module")
def model(problem, votes):
    return SVGPCR().fit(problem.features, votes)


def test_fewer_rows_than_inducing_points(model, problem):
    assert np.mean(model.predict(problem.test_features) == problem.test_truth) > 0.9
    assert model.true_label_proba_.shape == (90, 3)
    np.testing.assert_allclose(model.reliability_.sum(axis=1), 1)


@pytest.mark.parametrize("names", [[1, 2, 19], ["1", "2", "19"]])
def test_labels_keep_their_names(model, problem, votes, names):
    named = votes.assign(label=[names[label] for label in votes["label"]]).sample(frac=1)
    other = SVGPCR().fit(problem.features, named)
    order = [names.index(name) for name in other.classes_]
    assert list(other.classes_) == sorted(names)
    np.testing.assert_allclose(
        other.predict_proba(problem.test_features),
        model.predict_proba(problem.test_features)[:, order],
        atol=1e-3,
    )


@settings(max_examples=4, deadline=None, derandomize=True)
@given(workers=st.permutations(["a", "b", "c"]), shuffle=st.integers(0, 999))
def test_the_order_of_votes_and_annotators_does_not_matter(model, problem, votes, workers, shuffle):
    renamed = votes.assign(worker=np.array(workers)[votes["worker"]])
    other = SVGPCR().fit(problem.features, renamed.sample(frac=1, random_state=shuffle))
    np.testing.assert_allclose(other.true_label_proba_, model.true_label_proba_, atol=1e-5)
    np.testing.assert_allclose(other.reliability_, model.reliability_[np.argsort(workers)], 0, 1e-5)


def test_prediction_as_an_annotator_has_her_habit(model, problem):
    hers = model.predict_proba(problem.test_features, annotator=2)
    assert hers[problem.test_truth == 1, 0].mean() == pytest.approx(0.7, abs=0.2)


def test_units_do_not_matter(model, problem, votes):
    def rescaled(features):
        return features.astype(float) * [1e-6, 1, 1e6, 1, 1, 1] + [0, 1e8, 0, 0, 0, 0]

    other = SVGPCR().fit(rescaled(problem.features), votes)
    proba = other.predict_proba(rescaled(problem.test_features))
    np.testing.assert_allclose(proba, model.predict_proba(problem.test_features), atol=1e-3)


def test_units_do_not_matter_to_a_networks_activations_either(problem, votes):
    random = np.random.default_rng(0)
    mixing, units = random.normal(size=(6, 80)), 10 ** random.uniform(-6, 6, 80)
    train, test = ((each @ mixing).clip(0) for each in (problem.features, problem.test_features))
    plain, other = (SVGPCR().fit(train * by, votes).predict_proba(test * by) for by in (1, units))
    np.testing.assert_allclose(other, plain, atol=0.01)


def test_it_works_in_a_cloned_pipeline(model, problem, votes):
    pipeline = clone(make_pipeline(StandardScaler(), SVGPCR(seed=5)).set_params(svgpcr__seed=0))
    proba = pipeline.fit(problem.features, votes).predict_proba(problem.test_features)
    np.testing.assert_allclose(proba, model.predict_proba(problem.test_features), atol=1e-3)
    assert pipeline.score(problem.test_features, problem.test_truth) > 0.9
    assert not hasattr(clone(model), "classes_")


def test_a_data_frames_columns_are_matched_by_name(problem, votes):
    train, test = (
        pd.DataFrame(each, columns=[*"abcdef"])
        for each in (problem.features, problem.test_features)
    )
    named = SVGPCR().fit(train, votes)
    np.testing.assert_array_equal(named.predict(test[[*"fedcba"]]), named.predict(test))
    with pytest.raises(SvgpcrError, match=r"differ in \['f', 'g'\]"):
        named.predict(test.rename(columns={"f": "g"}))


def test_a_feature_that_is_constant_in_training_only(problem, votes):
    other = SVGPCR().fit(np.c_[problem.features, np.full(90, 0.1)], votes)
    later = np.c_[problem.test_features, np.linspace(-50, 50, len(problem.test_features))]
    assert np.mean(other.predict(later) == problem.test_truth) > 0.9


def test_identical_rows_give_the_share_of_each_class():
    labels = np.arange(200) % 4 == 0
    votes = pd.DataFrame({"task": range(200), "worker": "only", "label": labels})
    model = SVGPCR().fit(np.ones((200, 5)), votes)
    assert np.isfinite(model.curve_).all()
    np.testing.assert_allclose(model.predict_proba(np.ones((2, 5))), [[0.75, 0.25]] * 2, atol=0.02)


def test_rows_without_votes_and_votes_without_labels_teach_nothing(model, problem, votes):
    blank = pd.DataFrame({"task": [0, 91], "worker": 1, "label": np.nan})
    extra = problem.test_features[:3]
    other = SVGPCR().fit(np.r_[problem.features, extra], pd.concat([votes, blank, votes[:5]]))
    expected = np.r_[model.true_label_proba_, model.predict_proba(extra)]
    np.testing.assert_allclose(other.true_label_proba_, expected, atol=1e-5)


def test_a_fitted_model_can_be_pickled(model, problem):
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict(problem.features), model.predict(problem.features))


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda x, v: SVGPCR().fit(x, v.rename(columns={"worker": "who"})), "lacks worker"),
        (lambda x, v: SVGPCR().fit(x, v.to_numpy()), "must be a DataFrame"),
        (lambda x, v: SVGPCR().fit(x, v[:0]), "no labels"),
        (lambda x, v: SVGPCR().fit(x, v.assign(label="tumor")), "Every vote is for 'tumor'"),
        (lambda x, v: SVGPCR().fit(x, v.assign(task=v.task + 1)), "task '90'.*from 0"),
        (lambda x, v: SVGPCR().fit(x, v.assign(task=v.task - 1)), "task '-1'"),
        (lambda x, v: SVGPCR().fit(x, v.assign(task="a.png")), "task 'a.png'"),
        (lambda x, v: SVGPCR().fit(x, v.assign(worker=None)), "no worker"),
        (lambda x, v: SVGPCR().fit(x[:, 0], v), r"shape \(rows, columns\)"),
        (lambda x, v: SVGPCR().fit(np.where(x == x[4, 2], np.nan, x), v), "row 4, column 2"),
        (lambda x, v: SVGPCR().fit([["a"]], v), "table of numbers"),
        (lambda x, v: SVGPCR(experts=["nobody"]).fit(x, v), "No worker is called 'nobody'"),
        (lambda x, v: SVGPCR(device="gpu").fit(x, v), "no device 'gpu'"),
        (lambda x, v: SVGPCR(seed=-1).fit(x, v), "seed must be"),
        (lambda x, v: SVGPCR().predict(x), "not been fitted"),
    ],
)
def test_bad_input_is_named(problem, votes, misuse, message):
    with pytest.raises(SvgpcrError, match=message):
        misuse(problem.features, votes)


def test_prediction_needs_the_training_columns(model):
    with pytest.raises(SvgpcrError, match="5 columns, but the model was fitted on 6"):
        model.predict(np.ones((2, 5)))


def test_real_crowd_labels_teach_more_than_their_majority_holds(data):
    labelme = np.load(data / "labelme" / "labelme.npz")
    columns = {"task": "item", "worker": "annotator", "label": "label"}
    votes = pd.DataFrame({name: labelme[key] for name, key in columns.items()})
    taught = votes[votes["task"] % 4 > 0]
    inferred = SVGPCR().fit(labelme["features"], taught).true_label_proba_.argmax(axis=1)
    majority = votes.groupby("task")["label"].agg(lambda labels: labels.mode()[0])
    truth = labelme["truth"][::4]
    assert np.mean(inferred[::4] == truth) > np.mean(majority[::4] == truth) + 0.04
