"""Every method on A0D2 with the standard simulated crowd, scored against the experts' mask.

The paper's methods go through `svgpcr evaluate`. Dawid-Skene and CROWDLAB only settle labels, so
theirs train the same Gaussian process as majority vote's, on the same folds and cells.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

from benchmarks import bcss
from benchmarks.aggregators import AGGREGATORS
from benchmarks.common import print_table
from svgpcr.cache import FolderCache
from svgpcr.options import EvaluateOptions, RunOptions, TrainOptions
from svgpcr.progress import silent
from svgpcr.study.local import LocalStudy
from svgpcr.study.survey import Survey, survey
from svgpcr.workflows.evaluate.cross_validation import CrossValidation, Trained
from svgpcr.workflows.evaluate.metrics import over_people
from svgpcr.workflows.evaluate.results import TITLES
from svgpcr.workflows.evaluate.roles import assign_roles
from svgpcr.workflows.evaluate.splits import only
from svgpcr.workflows.evaluate.workflow import scored, split
from svgpcr.workflows.train import fit_model

SEEDS = range(5)


def evaluated(seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The methods' scores and the imitation of each person, for one crowd."""
    with tempfile.TemporaryDirectory() as temporary:
        study, output = Path(temporary, "study"), Path(temporary, "evaluation")
        bcss.write_bcss_study(study, crowd="standard", expert=True, seed=seed)
        bcss.svgpcr("evaluate", study, "--truth", bcss.EXPERT, "--seed", seed, "-o", output)
        ours = pd.read_csv(output / "results.csv", index_col="method")
        outside = outside_scores(survey(LocalStudy(study)), seed)
        return pd.concat([ours, outside]), pd.read_csv(output / "imitation.csv")


def outside_scores(study: Survey, seed: int) -> pd.DataFrame:
    validation = CrossValidation(
        study, TrainOptions(seed=seed), RunOptions(), FolderCache(), silent
    )
    roles = assign_roles(study, bcss.EXPERT)
    folds, _ = split(validation, roles, EvaluateOptions.folds)
    trained = [on_settled_labels(validation, only(fold.train, roles.crowd)) for fold in folds]
    tests = [only(fold.test, roles.scored) for fold in folds]
    scores = scored(validation, roles, tests, trained, []).scores
    return pd.DataFrame(scores).T.map(lambda estimate: estimate.value)


def on_settled_labels(validation: CrossValidation, crowd: Survey) -> dict[str, Trained]:
    options = replace(validation.options, method="svgp-gold")
    sample = validation.sample(crowd, [options.method])
    trained = {}
    for name, aggregate in AGGREGATORS.items():
        labels = aggregate(sample.data, validation.options.seed)
        settled = replace(sample, data=sample.data.taught_by(labels))
        trained[name] = Trained(
            fit_model(crowd, settled, options, validation.run)[0], reliability={}
        )
    return trained


def print_methods(results: pd.DataFrame) -> None:
    by_method = results[list(TITLES)].groupby(level=0, sort=False)
    cells = by_method.agg(lambda seeds: f"{seeds.mean():.3f} ± {seeds.std():.3f}")
    title = f"A0D2, standard simulated crowd: mean ± deviation over {len(SEEDS)} seeds"
    print_table(title, ["Method", *TITLES.values()], cells.itertuples())


def print_imitation(imitation: pd.DataFrame) -> None:
    columns = ["plain_dice", "dice", *(f"dice({name})" for name in bcss.THREE_CLASSES)]
    people = imitation[imitation.row == "person"].groupby("annotator")[columns].mean()
    means = (over_people(people[column].to_numpy()) for column in columns)
    rows = [
        *people.itertuples(),
        ["Mean (95% interval)", *(f"{m.value:.3f} ({m.low:.2f} to {m.high:.2f})" for m in means)],
        ["The experts' mask", *imitation[imitation.row == "truth"][columns].mean()],
    ]
    header = ["Drawing by", "Plain prediction", "As that person", *bcss.THREE_CLASSES]
    print_table("A0D2: Dice against each simulated person's held-out drawing", header, rows)


if __name__ == "__main__":
    results, imitation = map(pd.concat, zip(*map(evaluated, SEEDS), strict=True))
    print_methods(results)
    print_imitation(imitation)
