"""How well confusion matrices of simulated crowds are recovered, and how often intervals hold.

A person's habit is the matrix that they would show on all of the tissue. What they drew is one
sample of it, so both are compared with.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

from benchmarks import bcss
from benchmarks.common import DATA, print_table
from svgpcr.model import methods
from svgpcr.model.interface import TrainingSet
from svgpcr.model.intervals import reliability_intervals
from svgpcr.model.votes import Votes
from svgpcr.simulate.crowd import true_reliability
from svgpcr.trained.model import load_model

SEEDS = range(5)
GRADES = 4


def on_tissue(crowd, seed):
    """The estimate, low, high, as drawn and habit, from `svgpcr train` on all of A0D2."""
    with tempfile.TemporaryDirectory() as scratch:
        study, path = Path(scratch, "study"), Path(scratch, "model")
        work = bcss.write_bcss_study(study, crowd=crowd, seed=seed)
        bcss.svgpcr("train", study, "-o", path, "--seed", seed)
        record = load_model(path).crowd
    order = [list(bcss.THREE_CLASSES).index(name) for name in record.classes]
    truths = [
        [matrices[name][np.ix_(order, order)] for name in record.annotators]
        for matrices in (true_reliability(work, 3, everywhere=flag) for flag in (False, True))
    ]
    return np.array([record.reliability, record.low, record.high, *truths])


def on_crowdgleason(crowd, seed):
    """The same, where who labelled which patch of which slide is real, and all else simulated.

    The published consensus stands for the truth. Its seven people take the habits of the crowd
    less one of the four who overcall. Half of the variance in lapses and in features is per slide.
    """
    table = pd.read_csv(DATA / "crowdgleason" / "labels.csv")
    item, annotator = np.nonzero(table.filter(like="marker").to_numpy() >= 0)
    slide = pd.factorize(table["Patch filename"].str.split("_row").str[0])[0]
    truth, random = table["EM"].to_numpy(), np.random.default_rng(seed)

    def noise(*shape):
        per_slide = random.normal(size=(slide.max() + 1, *shape))[slide]
        return (per_slide + random.normal(size=per_slide.shape)) / np.sqrt(2)

    people = list(bcss.CROWDS[crowd]("ab"))
    del people[3]
    rate = np.array([one.error_rate for one in people])
    lapses = np.array(
        [
            np.full(GRADES, 1 / GRADES) if one.favourite is None else np.eye(GRADES)[one.favourite]
            for one in people
        ]
    )
    habit = (1 - rate)[:, None, None] * np.eye(GRADES) + (rate[:, None] * lapses)[..., None]
    guess = (ndtr(noise(len(people), 1)) > lapses.cumsum(axis=1)).sum(axis=2)
    said = np.where(ndtr(noise(len(people))) < rate, guess, truth[:, None])
    votes = Votes(item, annotator, said[item, annotator], len(truth), len(people), GRADES)
    features = noise(16) + 2.2 * np.eye(16)[truth]
    data = TrainingSet.of_independent_items(features - features.mean(axis=0), votes)
    data = replace(data, region=slide)
    fit = methods.fit("svgpcr", data, seed=seed)
    drawn = votes.confusion_counts(np.eye(GRADES)[truth])
    drawn /= drawn.sum(axis=1, keepdims=True)
    return np.array([fit.reliability, *reliability_intervals(data, fit), drawn, habit])


def row(name, design, crowd):
    estimate, low, high, *truths = np.concatenate([design(crowd, seed) for seed in SEEDS], axis=1)
    errors = [np.nanmean(np.abs(estimate - truth)) for truth in truths]
    covered = [((low <= truth) & (truth <= high))[np.isfinite(truth)].mean() for truth in truths]
    return name, crowd, *errors, *(f"{share:.1%}" for share in covered), np.mean(high - low)


if __name__ == "__main__":
    designs = {"A0D2": on_tissue, "CrowdGleason's vote pattern": on_crowdgleason}
    errors, covers = ["Error, as drawn", "Error, habit"], ["Covers as drawn", "Covers habit"]
    print_table(
        f"Confusion entries and their 95% intervals, {len(SEEDS)} seeds",
        ["Design", "Simulated crowd", *errors, *covers, "Mean width"],
        [row(name, design, crowd) for name, design in designs.items() for crowd in bcss.CROWDS],
    )
