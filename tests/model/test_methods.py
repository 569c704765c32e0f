import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

from svgpcr.errors import OptionError, StudyError
from svgpcr.model import methods
from svgpcr.model.baselines.crowd_layer import CrowdLayer
from svgpcr.options import METHODS

CPU = torch.device("cpu")
CROWD_METHODS = ["svgpcr", "aggnet", "raykar", "cl-mw", "cl-vw", "cl-vwb"]


@pytest.fixture(scope="module")
def problem(clouds):
    return clouds(2000)


@pytest.fixture(scope="module")
def people(person):
    """The majority calls most of everything class 0."""
    return [person(), person(0.05), *[person(0.85, says=0)] * 3]


@pytest.fixture(scope="module")
def fits(problem, people):
    votes = problem.vote(people)
    return {
        method: methods.fit(method, problem.training_set(votes, [0] if "gold" in method else []))
        for method in METHODS
    }


@pytest.mark.parametrize("method", [*CROWD_METHODS, "svgp-gold", "vgg-gold"])
def test_a_method_beats_majority_vote_and_recovers_the_planted_people(
    method, fits, problem, people
):
    majority = max(problem.recall(fits[name].classifier).mean() for name in ("svgp-mv", "vgg-mv"))
    assert problem.recall(fits[method].classifier).mean() > max(0.85, majority + 0.2)
    if method == "cl-vw":
        return  # A weight per class cannot express "says class 0 whatever it is".
    assert np.abs(fits[method].reliability - people).mean() < 0.03
    assert np.mean(fits[method].true_label_proba.argmax(axis=1) == problem.truth) > 0.93


@pytest.mark.parametrize("method", ["svgp-mv", "vgg-mv"])
def test_majority_methods_recover_a_planted_person_where_the_majority_is_right(
    method, problem, person
):
    people = [*[person(0.05)] * 4, person(0.5, says=2)]
    fit = methods.fit(method, problem.training_set(problem.vote(people, shared=1)))
    assert problem.recall(fit.classifier).min() > 0.92
    np.testing.assert_allclose(fit.reliability, people, atol=0.06)


@pytest.mark.parametrize("method", METHODS)
def test_a_stored_classifier_predicts_the_same_in_batches_of_any_size(method, fits, problem):
    classifier, features = fits[method].classifier, torch.tensor(problem.test_features[:2051])
    stored = safetensors.torch.load(safetensors.torch.save(classifier.tensors()))
    restored = methods.restore(method, stored, CPU)
    parts = [restored.probabilities(part) for part in features.split([0, 1, 3, 2047])]
    np.testing.assert_allclose(torch.cat(parts), classifier.probabilities(features), atol=2e-4)
    np.testing.assert_allclose(torch.cat(parts).sum(dim=1), 1, atol=1e-5)


@pytest.mark.parametrize(("form", "their_name"), [("mw", "mw"), ("vw", "vw"), ("vwb", "vw+b")])
def test_crowd_layer_agrees_with_crowd_kit(form, their_name):
    from crowdkit.learning import CrowdLayer as TheirLayer

    ours, theirs = CrowdLayer(form, 5, 4, CPU), TheirLayer(4, 5, their_name)
    random = torch.Generator().manual_seed(0)
    outputs, workers = torch.rand(30, 4, generator=random), torch.arange(30) % 5
    torch.testing.assert_close(ours(outputs, workers), theirs(outputs, workers))
    for their_values, our_values in zip(
        theirs.parameters(), (ours.weight, ours.bias), strict=False
    ):
        their_values.data.copy_(our_values.normal_(generator=random))
    torch.testing.assert_close(ours(outputs, workers), theirs(outputs, workers))


def test_the_dense_head_learns_from_flipped_views(problem, person):
    data = problem.training_set(problem.vote([person()]))
    flipped = replace(problem, test_features=-problem.test_features)
    fit = methods.fit("vgg-mv", replace(data, views=-data.features[None]))
    assert flipped.recall(fit.classifier).min() > 0.7


def test_majority_ties_favour_no_class(problem, person):
    votes = problem.vote([person(1, says=0), person(1, says=1)], shared=1)
    assert votes.majority(seed=0).mean() == pytest.approx(0.5, abs=0.05)


def test_refusals(problem, people):
    data = problem.training_set(problem.vote(people))
    with pytest.raises(StudyError, match="--expert"):
        methods.fit("svgp-gold", data)
    with pytest.raises(OptionError, match="choose from svgpcr"):
        methods.fit("forest", data)


def test_prediction_imports_no_training_library():
    code = "import sys, svgpcr.model.methods; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"gpytorch", "sklearn", "scipy", "pandas"} & set(loaded)


@pytest.mark.cuda
@pytest.mark.parametrize("method", METHODS)
def test_a_gpu_learns_and_predicts_as_the_processor_does(method, fits, problem, people):
    gpu, features = torch.device("cuda"), torch.tensor(problem.test_features)
    data = problem.training_set(problem.vote(people), [0] if "gold" in method else [])
    learnt = methods.fit(method, data, device=gpu).classifier
    moved = methods.restore(method, learnt.tensors(), CPU)
    on_gpu = learnt.probabilities(features.to(gpu)).cpu()
    np.testing.assert_allclose(on_gpu, moved.probabilities(features), atol=1e-3)
    assert (on_gpu - fits[method].classifier.probabilities(features)).abs().mean() < 0.03
