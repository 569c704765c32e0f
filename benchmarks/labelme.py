"""Every method on LabelMe: 2,547 labels by 59 Mechanical Turk workers (Rodrigues and Pereira).

With `--validate` it scores by cross-validation on the training items, as the defaults were chosen.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import accuracy_score, f1_score, log_loss, roc_auc_score

from benchmarks.aggregators import AGGREGATORS
from benchmarks.common import DATA, print_table, timed
from svgpcr import SVGPCR
from svgpcr.model import methods
from svgpcr.model.interface import TrainingSet
from svgpcr.model.scaling import Scaling
from svgpcr.model.votes import Votes
from svgpcr.options import METHODS

SEEDS = range(5)


def splits(validate):
    """For each seed: training features, votes and truth, then held-out features and truth."""
    labelme = np.load(DATA / "labelme" / "labelme.npz")
    features, truth = labelme["features"], labelme["truth"].astype(int)
    workers, annotator = np.unique(labelme["annotator"], return_inverse=True)
    item, label = labelme["item"].astype(int), labelme["label"].astype(int)
    votes = Votes(item, annotator, label, len(truth), len(workers), truth.max() + 1)
    fold = np.random.default_rng(0).permutation(len(truth)) % len(SEEDS)
    for seed in SEEDS:
        if validate:
            kept, held = np.flatnonzero(fold != seed), fold == seed
            yield features[kept], votes.on(kept), truth[kept], features[held], truth[held]
        else:
            yield features, votes, truth, labelme["test_features"], labelme["test_truth"]


def by_estimator(features, votes, truth, new_features, seed, paper=False):
    table = pd.DataFrame({"task": votes.item, "worker": votes.annotator, "label": votes.label})
    return SVGPCR(seed, paper=paper).fit(features, table).predict_proba(new_features)


def by_method(features, votes, truth, new_features, seed, method, aggregate=None):
    """Every rival gets the features just as the estimator scales them."""
    scaling = Scaling.fit(features)
    data = TrainingSet.of_independent_items(scaling(features), votes)
    if method.endswith("gold"):
        data = data.taught_by(aggregate(data, seed) if aggregate else truth)
    classifier = methods.fit(method, data, seed=seed).classifier
    return classifier.probabilities(torch.tensor(scaling(new_features))).numpy()


def scores(learn, validate):
    for seed, (*given, truth) in zip(SEEDS, splits(validate), strict=True):
        proba, seconds = timed(partial(learn, *given, seed))
        predicted = proba.argmax(axis=1)
        yield (
            accuracy_score(truth, predicted),
            f1_score(truth, predicted, average="macro"),
            log_loss(truth, proba),
            roc_auc_score(truth, proba, multi_class="ovr"),
            seconds,
        )


def main(validate=False):
    learners = {
        "`svgpcr`": by_estimator,
        "`svgpcr`, the paper's bound and prior": partial(by_estimator, paper=True),
        **{f"`{name}`": partial(by_method, method=name) for name in METHODS if name != "svgpcr"},
        **{
            f"{name}, then our GP": partial(by_method, method="svgp-gold", aggregate=aggregate)
            for name, aggregate in AGGREGATORS.items()
        },
    }

    def row(name):
        table = np.array(list(scores(learners[name], validate)))
        accuracy, *others = table.mean(axis=0)
        return name, f"{accuracy:.4f} ± {table[:, 0].std(ddof=1):.4f}", *others

    print_table(
        "LabelMe, " + ("5 folds of the training items" if validate else "test set, 5 seeds"),
        ["Method", "Accuracy ± deviation", "F1", "Log loss", "AUC", "Seconds"],
        [row(name) for name in learners],
    )


if __name__ == "__main__":
    main("--validate" in sys.argv)
