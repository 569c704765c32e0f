"""Methods that first settle on one label for each item: the majority's, or the experts'."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from svgpcr.errors import StudyError
from svgpcr.model.baselines.dense_head import fit_dense_head
from svgpcr.model.interface import Fit, Run, TrainingSet, to_array
from svgpcr.model.reliability import mean_reliability
from svgpcr.model.svgp.training import fit_svgp


def _fit_to_majority(
    learn: Callable[[TrainingSet, Run], Fit], data: TrainingSet, run: Run, *, of_experts: bool
) -> Fit:
    """Learns from the majority as from one faultless person, then rates everyone."""
    votes = data.votes.where(data.expert[data.votes.annotator]) if of_experts else data.votes
    if not len(votes.item):
        raise StudyError("The gold methods learn from experts' drawings; name one with --expert.")
    items = np.unique(votes.item)
    labels = votes.majority(run.seed)[items]
    fitted = learn(data.on(items).taught_by(labels), run)
    unvoted = np.setdiff1d(np.arange(votes.n_items), items)
    truth = np.zeros((votes.n_items, votes.n_classes))
    truth[items, labels] = 1
    truth[unvoted] = to_array(fitted.classifier.probabilities(run.tensor(data.features[unvoted])))
    return replace(fitted, reliability=mean_reliability(data, truth), true_label_proba=truth)


fit_svgp_gold = partial(_fit_to_majority, fit_svgp, of_experts=True)
fit_svgp_mv = partial(_fit_to_majority, fit_svgp, of_experts=False)
fit_vgg_gold = partial(_fit_to_majority, fit_dense_head, of_experts=True)
fit_vgg_mv = partial(_fit_to_majority, fit_dense_head, of_experts=False)
