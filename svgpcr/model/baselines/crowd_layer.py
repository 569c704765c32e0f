"""CrowdLayer: a last layer per annotator turns the network's output into that person's vote."""

from functools import partial

import numpy as np
import torch
from torch.nn import functional as F

from svgpcr.model.baselines.em import infer_truth
from svgpcr.model.baselines.network import Trainer, cross_entropy_with
from svgpcr.model.interface import Fit, Run, TrainingSet, to_array
from svgpcr.model.reliability import mean_reliability
from svgpcr.model.votes import Indices

PENALTY = 0.02
RATE = 0.05
WARM_UP_ROUNDS = 2
"""Rounds on the vote shares first, as CrowdLayer's authors advise."""


class CrowdLayer:
    """Form "mw" is a matrix, "vw" a weight per class, and "vwb" a weight and a bias per class."""

    def __init__(self, form: str, n_annotators: int, n_classes: int, device: torch.device) -> None:
        identity = torch.eye(n_classes) if form == "mw" else torch.ones(n_classes)
        self.form = form
        self.weight = torch.stack([identity] * n_annotators).to(device)
        self.bias = torch.zeros(n_annotators, n_classes, device=device)

    def __call__(self, outputs: torch.Tensor, annotators: torch.Tensor) -> torch.Tensor:
        """The network's outputs (vote, class) to the logits of each vote's annotator."""
        weight = self.weight.index_select(0, annotators)
        if self.form == "mw":
            return (weight * outputs[:, None]).sum(dim=2)
        scaled = weight * outputs
        return scaled + self.bias.index_select(0, annotators) if self.form == "vwb" else scaled


def fit_crowd_layer(data: TrainingSet, run: Run, form: str) -> Fit:
    votes = data.votes
    layer = CrowdLayer(form, votes.n_annotators, votes.n_classes, run.device)
    trainer = Trainer(data, (128,), run, PENALTY, [(layer.weight, RATE), (layer.bias, RATE)])
    table = np.full((votes.n_items, votes.n_annotators), -1, np.int16)
    table[votes.item, votes.annotator] = votes.label

    def crowd_loss(logits: torch.Tensor, items: Indices) -> torch.Tensor:
        said = torch.tensor(table[items], device=run.device)
        row, annotator = torch.nonzero(said >= 0, as_tuple=True)
        vote_logits = layer(logits.softmax(dim=1).index_select(0, row), annotator)
        summed = F.cross_entropy(vote_logits, said[row, annotator].long(), reduction="sum")
        return summed / len(items)

    warm_up = cross_entropy_with(run.tensor(votes.shares()))
    for index in trainer.rounds():
        trainer.train_round(warm_up if index < WARM_UP_ROUNDS else crowd_loss)
    # The layer's weights are no probabilities, so confusions are counted against the network.
    predicted = to_array(trainer.probabilities())
    truth = infer_truth(votes, predicted, mean_reliability(data, predicted))
    curve = tuple(trainer.curve[WARM_UP_ROUNDS:])
    return Fit(
        trainer.classifier(), mean_reliability(data, truth), truth, curve, predicted.mean(axis=0)
    )


fit_matrix = partial(fit_crowd_layer, form="mw")
fit_weights = partial(fit_crowd_layer, form="vw")
fit_weights_and_bias = partial(fit_crowd_layer, form="vwb")
