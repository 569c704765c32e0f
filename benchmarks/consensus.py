"""How much of the drawn tissue the consensus gets right, beside three ways that see only the votes.

The tissue is real and the crowds are simulated. Every method is scored on all the simulation's
cells that someone drew. Dawid-Skene is slow, so its confusion matrices are fitted to a random
sample of those.

    python -m benchmarks.consensus [--tissues NAME...] [--crowds NAME...]
"""

import argparse
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
import SimpleITK
from crowdkit.aggregation import DawidSkene

import svgpcr
from benchmarks.common import print_table
from benchmarks.tissues import TISSUES, splits
from svgpcr.annotations.raster import rasterize
from svgpcr.grid import Box, Grid
from svgpcr.model.votes import Indices, Votes
from svgpcr.options import SlideOptions
from svgpcr.sampling.votes import as_votes
from svgpcr.simulate.crowd import CrowdWork
from svgpcr.simulate.crowds import named_crowds
from svgpcr.simulate.styles import Mask
from svgpcr.study.local import LocalStudy
from svgpcr.study.survey import survey
from svgpcr.trained.model import TissueModel
from svgpcr.workflows.consensus.truth import Truth

MOST_FIELDS, SAMPLED_CELLS, SEED = 8, 20_000, 0
OURS, MAJORITY = "Consensus", "Majority vote"


def consensus_accuracy(
    study: Path,
    model: TissueModel,
    work: Mapping[str, CrowdWork],
    classes: Sequence[str],
    mpp: float,
) -> dict[str, float]:
    """By method, the share of the drawn tissue that is right.

    `work` is by slide name, and `classes` are in the order of its masks' labels.
    """
    inferred = Truth(model, survey(LocalStudy(study, SlideOptions(mpp=mpp))))
    parts = []
    for name in inferred.slides:
        slide, polygons = work[name], inferred.map(name).polygons
        shapes = [shapely.MultiPolygon(polygons.get(one)) for one in classes]
        ours = rasterize(shapes, Grid(slide.step_px), Box(0, 0, *slide.truth.shape[::-1]))
        said = np.stack(list(slide.drawn.values()), axis=2)
        scored = said.any(axis=2) & (slide.truth > 0)
        parts.append((slide.truth[scored], ours[scored], said[scored]))
    truth, ours, said = map(np.concatenate, zip(*parts, strict=True))
    votes = as_votes(said, len(classes))
    labels = {
        OURS: ours,
        MAJORITY: votes.majority(SEED) + 1,
        "STAPLE": staple(said),
        "Dawid-Skene": dawid_skene(votes) + 1,
    }
    return {method: float(np.mean(found == truth)) for method, found in labels.items()}


def staple(said: Mask) -> Mask:
    """SimpleITK's multi-label STAPLE, from (cell, person).

    It knows no missing votes, so it runs once for each set of people, on the cells that they drew.
    """
    _, firsts, team = np.unique((said > 0) @ 2 ** np.arange(said.shape[1]), True, True)
    labels = np.zeros(len(said), np.uint8)
    for index, members in enumerate(said[firsts] > 0):
        votes = said[team == index][:, members]
        images = [SimpleITK.GetImageFromArray(one[None] - 1) for one in votes.T]
        found = SimpleITK.GetArrayFromImage(SimpleITK.MultiLabelSTAPLE(images))[0] + 1
        # Where it cannot decide, it gives a label above all others.
        labels[team == index] = np.where(found > votes.max(), votes[:, 0], found)
    return labels


def dawid_skene(votes: Votes) -> Indices:
    """crowd-kit's fit to a sample of the cells, and then one E step on them all."""
    some = votes.on(np.random.default_rng(SEED).permutation(votes.n_items)[:SAMPLED_CELLS])
    table = pd.DataFrame({"task": some.item, "worker": some.annotator, "label": some.label})
    fitted, labels = DawidSkene(n_iter=100).fit(table), range(votes.n_classes)
    rows = pd.MultiIndex.from_product([range(votes.n_annotators), labels])
    errors = fitted.errors_.reindex(index=rows, columns=labels).fillna(1).to_numpy()
    priors = fitted.priors_.reindex(labels).fillna(0).to_numpy()
    return np.argmax(votes.evidence(np.log(errors + 1e-10)) + np.log(priors + 1e-10), axis=1)


def measured(tissue: str, crowd: str) -> dict[str, float]:
    split = next(splits(tissue))
    split = replace(split, train=split.train[:: -(-len(split.train) // MOST_FIELDS)])
    with tempfile.TemporaryDirectory() as scratch:
        study = Path(scratch, "study")
        work = split.write_study(study, named_crowds(split.classes)[crowd], SEED)
        by_name = {field.image.stem: one for field, one in zip(split.train, work, strict=True)}
        model = svgpcr.train(study, mpp=split.mpp, seed=SEED)
        return consensus_accuracy(study, model, by_name, split.classes, split.mpp)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tissues", nargs="+", default=TISSUES)
    parser.add_argument("--crowds", nargs="+", default=list(named_crowds(("first", "second"))))
    chosen = parser.parse_args()
    runs = {}
    for tissue in chosen.tissues:
        runs[tissue] = pd.DataFrame({crowd: measured(tissue, crowd) for crowd in chosen.crowds}).T
        print_table(tissue, ["Simulated crowd", *runs[tissue]], runs[tissue].itertuples())
    means = pd.concat(runs).groupby(level=1, sort=False).mean()
    means.loc["Mean"] = means.mean()
    print_table("The share that is right", ["Simulated crowd", *means], means.itertuples())
    errors = 1 - means.iloc[-1]
    print(f"\n{1 - errors[OURS] / errors[MAJORITY]:.0%} fewer errors than majority vote.")


if __name__ == "__main__":
    main()
