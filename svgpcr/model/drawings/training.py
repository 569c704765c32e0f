"""SVGPCR for real drawings: classifier and purities improve each other, and a GP learns the result.

Every cell is judged by a classifier that never saw its region, so nobody vouches for herself.
"""

from dataclasses import replace

import numpy as np

from svgpcr.model.drawings.held_out import HeldOut
from svgpcr.model.drawings.purity import first_purity, fitted_purity
from svgpcr.model.drawings.rims import outlined, rim_targets
from svgpcr.model.drawings.weights import (
    Targets,
    errors_by_detail,
    even_errors,
    measured_errors,
    vote_targets,
)
from svgpcr.model.interface import Fit, Rims, Run, TrainingSet
from svgpcr.model.reliability import mean_reliability
from svgpcr.model.svgp.training import fit_published, fit_svgp
from svgpcr.model.votes import Floats, Votes

ROUNDS = 2
SHARPNESS = 2
"""The held-out classifier is too cautious, and so its likelihood is raised to this power."""


def fit_svgpcr(data: TrainingSet, run: Run) -> Fit:
    if run.paper:
        return fit_published(data, run)
    votes, rims = data.votes, data.rims or Rims.none(data)
    features = np.concatenate([data.features, rims.features])
    region = np.r_[data.region, rims.region]
    held_out = HeldOut(features, region, votes.n_classes, run)
    no_rims = Targets(np.zeros(len(rims.region), int), np.zeros(len(rims.region)))

    def judged(targets: Targets) -> list[Floats]:
        """The likelihoods of the drawn cells, and of the rims."""
        return np.split(held_out.likelihood(targets.spread(region).floored()), [votes.n_items])

    # With everyone alike, the majority settles which tissue has which name.
    targets = vote_targets(votes, even_errors(data), np.zeros(votes.n_annotators), truth=None)
    likelihood, rim_likelihood = judged(targets + no_rims)
    is_outlined = outlined(votes, targets, likelihood, rims, rim_likelihood)
    error = errors_by_detail(data, likelihood)
    purity, truth = first_purity(data, error), None

    def current_targets() -> Targets:
        drawn = vote_targets(votes, error, purity.correlation, truth)
        return drawn + rim_targets(rims, is_outlined, error, rim_likelihood)

    for index in range(ROUNDS):
        run.on_step(0.6 * (index + 1) / (ROUNDS + 1))
        likelihood, rim_likelihood = judged(current_targets())
        purity, truth = fitted_purity(data, purity, likelihood**SHARPNESS)
        error = measured_errors(data, purity, truth)
        truth = purity.with_error(error).posterior(likelihood**SHARPNESS, votes)

    final = current_targets().spread(region).floored()
    teaches = final.weight > 0
    labels = Votes.of_one(final.label[teaches], votes.n_classes)
    settled = TrainingSet.of_independent_items(features[teaches], labels)
    # Neighbouring cells are so alike that a kernel learnt on them takes in places, not tissue.
    are_independent = len(np.unique(data.region)) == votes.n_items
    rest = replace(run, on_step=lambda done: run.on_step(0.6 + 0.4 * done))
    fit = fit_svgp(settled, rest, final.weight[teaches], learns_kernel=are_independent)
    assert truth is not None
    return replace(
        fit,
        reliability=mean_reliability(data, truth),
        true_label_proba=truth,
        correlation=tuple(purity.correlation.tolist()),
    )
