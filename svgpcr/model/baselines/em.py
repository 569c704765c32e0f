"""Expectation-maximisation over true labels, around logistic regression (Raykar) or a network."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from svgpcr.model.baselines.network import Trainer, cross_entropy_with
from svgpcr.model.interface import Fit, Run, TrainingSet, to_array
from svgpcr.model.reliability import mean_reliability
from svgpcr.model.votes import Floats, Votes

LINEAR_PENALTY = 0.1
NETWORK_PENALTY = 0.02


def fit_raykar(data: TrainingSet, run: Run) -> Fit:
    return _fit(data, (), LINEAR_PENALTY, run)


def fit_aggnet(data: TrainingSet, run: Run) -> Fit:
    return _fit(data, (128,), NETWORK_PENALTY, run)


def infer_truth(votes: Votes, predicted: Floats, reliability: Floats) -> Floats:
    """The E step: p(true class | features, votes), as (item, class)."""
    evidence = votes.evidence(np.log(reliability + 1e-30))
    return np.asarray(softmax(np.log(predicted + 1e-12) + evidence, axis=1))


def _fit(data: TrainingSet, hidden: Sequence[int], penalty: float, run: Run) -> Fit:
    truth = data.votes.shares()
    trainer = Trainer(data, hidden, run, penalty)
    for _ in trainer.rounds():
        trainer.train_round(cross_entropy_with(run.tensor(truth)))
        reliability = mean_reliability(data, truth)
        truth = infer_truth(data.votes, to_array(trainer.probabilities()), reliability)
    reliability, curve = mean_reliability(data, truth), tuple(trainer.curve)
    return Fit(trainer.classifier(), reliability, truth, curve, truth.mean(axis=0))
