"""The code that training uses, against what the paper's own implementation computes."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from svgpcr.model.svgp import gp as gp_module
from svgpcr.model.svgp.confusion import Confusion
from svgpcr.model.svgp.elbo import item_terms, true_label_posterior
from svgpcr.model.svgp.gp import LatentGP
from svgpcr.model.svgp.softmax import expected_softmax
from svgpcr.model.votes import Votes

MANY = 20_000


@pytest.fixture
def case(monkeypatch):
    content = json.loads(Path(__file__).with_name("elbo_case.json").read_text())
    given = {name: torch.tensor(value, dtype=float) for name, value in content["inputs"].items()}
    monkeypatch.setattr(gp_module, "JITTER", float(given["jitter"] / given["kernel_variance"]))
    gp = LatentGP(given["inducing_locations"], 3, 1.0, 1.0).double().requires_grad_(False)
    gp.kernel.base_kernel.lengthscale = given["lengthscale"]
    gp.kernel.outputscale = given["kernel_variance"]
    gp.posterior.variational_mean.copy_(given["whitened_mean_M_by_K"].T)
    gp.posterior.chol_variational_covar.copy_(given["whitened_cholesky_K_by_M_by_M"])
    prior = given["alpha_annotator_said_true"].numpy()
    counts = given["alpha_tilde_annotator_said_true"].numpy() - prior
    crowd = Confusion(prior, counts, np.zeros(3, bool))
    votes = Votes(*given["votes_item_annotator_label"].long().numpy().T, 12, 3, 3)
    projection = gp.project(given["features"])
    return SimpleNamespace(
        expected=content["expected"],
        features=given["features"],
        truth=given["q_true_label"],
        gp=gp,
        crowd=crowd,
        votes=votes,
        mean=gp.mean(projection),
        variance=gp.variance(projection),
        evidence=torch.tensor(votes.evidence(crowd.expected_log())),
    )


def terms_of(case, **changed):
    given = SimpleNamespace(**vars(case) | changed)
    return item_terms(given.mean, given.variance, given.truth, given.evidence, torch.ones(12), MANY)


def test_every_term_equals_the_authors(case):
    terms = terms_of(case)
    exact = {
        "latent_mean": case.mean,
        "latent_variance": case.variance,
        "crowd_term": terms.crowd_term,
        "entropy": terms.entropy,
        "kl_inducing": case.gp.kl_divergence(),
        "kl_reliability": case.crowd.kl_divergence(),
    }
    sampled = {
        "class_probabilities": expected_softmax(case.mean, case.variance, MANY),
        "expected_log_likelihood": terms.expected_log_likelihood,
        "elbo": terms.elbo(case.gp.kl_divergence(), case.crowd.kl_divergence()),
    }
    assert {*exact, *sampled} == set(case.expected)
    for values, tolerance in (exact, 1e-7), (sampled, 0.005):
        for name, value in values.items():
            np.testing.assert_allclose(value, case.expected[name], 0, tolerance, err_msg=name)


def test_the_folded_classifier_and_gpytorch_give_the_same_marginals(case):
    # Folding needs a posterior that is narrower than the prior, as every trained one is.
    case.gp.step_covariance(case.gp.project(case.features), case.truth, rate=1.0)
    projection = case.gp.project(case.features)
    ours = case.gp.mean(projection), case.gp.variance(projection)
    stock = case.gp(case.features)
    np.testing.assert_allclose((stock.mean.T, stock.variance.T), ours, atol=1e-4)
    mean, variance = case.gp.folded().latent(case.features)
    np.testing.assert_allclose(mean, ours[0], atol=1e-9)
    np.testing.assert_allclose(variance, ours[1], rtol=0.03)


def test_the_few_points_that_prediction_uses_are_enough(case):
    proba = expected_softmax(case.mean, case.variance)
    np.testing.assert_allclose(proba, case.expected["class_probabilities"], atol=0.015)


def test_slope_and_curvature_are_the_bounds_derivatives(case):
    mean, variance = case.mean.clone().requires_grad_(), case.variance.clone().requires_grad_()
    terms = terms_of(case, mean=mean, variance=variance)
    terms.expected_log_likelihood.backward()
    np.testing.assert_allclose(terms.slope, mean.grad, atol=1e-5)
    np.testing.assert_allclose(terms.curvature, -2 * variance.grad, atol=1e-3)


def test_the_exact_updates_cannot_be_bettered(case):
    def bound(truth, crowd):
        evidence = torch.tensor(case.votes.evidence(crowd.expected_log()))
        return terms_of(case, truth=truth, evidence=evidence).elbo(0, crowd.kl_divergence())

    truth = true_label_posterior(case.mean, case.evidence)
    crowd = case.crowd.updated(case.votes, truth.numpy())
    for nudge in torch.randn(5, 12, 3, generator=torch.Generator().manual_seed(0)):
        nearby = (truth.log() + 0.05 * nudge).softmax(dim=1)
        assert bound(nearby, case.crowd) < bound(truth, case.crowd)
        assert bound(truth, crowd.updated(case.votes, nearby.numpy())) < bound(truth, crowd)
