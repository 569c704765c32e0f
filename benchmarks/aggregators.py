"""Two outside ways to settle each item's label before a classifier is trained on it."""

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_label_quality_multiannotator
from crowdkit.aggregation import DawidSkene
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict

from svgpcr.model.interface import TrainingSet
from svgpcr.model.votes import Indices, Votes


def dawid_skene(data: TrainingSet, seed: int) -> Indices:
    """crowd-kit's Dawid-Skene, which sees the votes alone and draws nothing at random."""
    return DawidSkene(n_iter=100).fit_predict(_table(data.votes)).sort_index().to_numpy(np.int64)


def crowdlab(data: TrainingSet, seed: int) -> Indices:
    """cleanlab's CROWDLAB, given out-of-fold predictions of logistic regression on the majority."""
    proba = cross_val_predict(
        LogisticRegression(C=3),
        data.features / np.sqrt(data.features.var(axis=0).sum()),
        data.votes.majority(seed),
        groups=data.region,
        cv=GroupKFold(5, shuffle=True, random_state=seed),
        method="predict_proba",
    )
    wide = _table(data.votes).pivot(index="task", columns="worker", values="label")
    result = get_label_quality_multiannotator(
        wide, proba, return_detailed_quality=False, return_annotator_stats=False, verbose=False
    )
    return result["label_quality"]["consensus_label"].to_numpy(np.int64)


AGGREGATORS = {"Dawid-Skene (crowd-kit)": dawid_skene, "CROWDLAB (cleanlab)": crowdlab}


def _table(votes: Votes) -> pd.DataFrame:
    return pd.DataFrame({"task": votes.item, "worker": votes.annotator, "label": votes.label})
