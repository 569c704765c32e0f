"""The paper's VGG16 classifier: a dense head on frozen features, taught by one label an item."""

from svgpcr.model.baselines.network import Trainer, cross_entropy_with
from svgpcr.model.interface import Fit, Run, TrainingSet
from svgpcr.model.reliability import mean_reliability

HIDDEN = (256, 256, 64)
"""The authors' head was 4096, 4096 and 1000 wide."""
PENALTY = 3e-3


def fit_dense_head(data: TrainingSet, run: Run) -> Fit:
    truth = data.votes.shares()
    trainer = Trainer(data, HIDDEN, run, PENALTY)
    loss = cross_entropy_with(run.tensor(truth))
    for _ in trainer.rounds():
        trainer.train_round(loss)
    reliability, curve = mean_reliability(data, truth), tuple(trainer.curve)
    return Fit(trainer.classifier(), reliability, truth, curve, truth.mean(axis=0))
