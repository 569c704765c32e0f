"""Simulated crowds on four real tissues: Dice on held-out fields, and how fair the ratings are.

Each tissue's two splits take one seed each. The polygons that a map holds are scored.
Release 0.1.1 learns from the same drawings on the first split, and today's code maps its models.
"""

import json
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from unittest import mock

import click
import numpy as np

from benchmarks.common import print_table, run_python
from benchmarks.release import release
from benchmarks.tissues import TISSUES, Split, splits
from svgpcr.cache import FolderCache
from svgpcr.hardware import tune_process
from svgpcr.options import RunOptions, SlideOptions, TrainOptions
from svgpcr.report.habits import habit
from svgpcr.report.people import people_of
from svgpcr.sampling.cells import sample_cells
from svgpcr.simulate import styles
from svgpcr.simulate.crowd import CrowdWork, Person, true_counts
from svgpcr.simulate.crowds import Crowd, named_crowds
from svgpcr.study.local import LocalStudy
from svgpcr.study.survey import survey
from svgpcr.trained.model import load_model
from svgpcr.trained.record import CrowdRecord
from svgpcr.trained.recording import record_crowd
from svgpcr.workflows.train import fit_model

EXPERT = "expert"
DRAW_RIGHTLY = "dabs", "only", "careful"
TRAIN_OLD = """
import sys
from svgpcr_cli.main import main
mpp, *studies = sys.argv[1:]
for study in studies:
    main(["train", study, "-o", study + ".model", "--mpp", mpp], standalone_mode=False)
"""


def crowds(classes: Sequence[str]) -> dict[str, Crowd]:
    """The named ones, and three to which a correct drawing is added."""
    named = named_crowds(classes)
    del named["mild"]
    return named | {
        "dabs + exact tumor": (*named["dabs"], named["specialists"][0]),
        "standard + expert's dabs": (*named["standard"], Person(EXPERT, styles.dabs, "everywhere")),
        "standard + expert's regions": (*named["standard"], Person(EXPERT, styles.exact, "shared")),
    }


def ratings(record: CrowdRecord, work: Sequence[CrowdWork], classes: Sequence[str]) -> dict:
    """The worst error in precision, intervals held and given, and how the faultless are rated."""
    order = [classes.index(name) for name in record.classes]
    counts, errors, held, skills, habits = true_counts(work, len(classes)), [0], [], [1], 0
    for person in (one for one in people_of(record) if one.is_measured):
        true = counts[person.name][np.ix_(order, order)]
        errors.append(abs(person.precision - true.trace() / true.sum()))
        for shares, axis in (person.reliability, 0), (person.purity, 1):
            rate = true / true.sum(axis=axis, keepdims=True).clip(1)
            held += ((shares.low <= rate) & (rate <= shares.high))[~np.isnan(shares.low)].tolist()
        if person.name.startswith(DRAW_RIGHTLY):
            skills.append(person.overall_skill)
            habits += not habit(person, record.classes, alone=False).startswith("No ")
    figures = max(errors), sum(held), len(held), min(skills), habits
    return dict(zip(("error", "held", "intervals", "skill", "habits"), figures, strict=True))


def measured(split: Split, seed: int, scratch: Path) -> dict[str, dict]:
    """By crowd. SVGPCR and majority vote share one sample."""
    cache, run, models, results = FolderCache(scratch / "cache"), RunOptions(), [], {}
    for name, people in crowds(split.classes).items():
        work = split.write_study(scratch / name, people, seed)
        study = LocalStudy(scratch / name, SlideOptions(mpp=split.mpp))
        surveyed = survey(study, [EXPERT] * (people[-1].name == EXPERT))
        options = TrainOptions(seed=seed)
        sample = sample_cells(surveyed, options, run, cache)
        model, fit = fit_model(surveyed, sample, options, run)
        models += model, fit_model(surveyed, sample, replace(options, method="svgp-mv"), run)[0]
        results[name] = ratings(record_crowd(surveyed, sample, fit), work, split.classes)
    for result, dice in zip(
        results.values(), split.dice(models).mean(1).reshape(-1, 2), strict=True
    ):
        result["svgpcr"], result["majority"] = dice
    return results


def released(split: Split, seed: int, scratch: Path) -> dict[str, float]:
    """Dice by crowd, without those that have an added drawing."""
    named = {name: people for name, people in crowds(split.classes).items() if "+" not in name}
    for name, people in named.items():
        split.write_study(scratch / name, people, seed)
    paths = os.pathsep.join(str(release() / part) for part in ("", "client", "cli"))
    with mock.patch.dict(os.environ, PYTHONPATH=paths, SVGPCR_CACHE=str(scratch / "cache")):
        run_python("-P", "-c", TRAIN_OLD, split.mpp, *(scratch / name for name in named))
    models = [load_model(scratch / f"{name}.model") for name in named]
    return dict(zip(named, split.dice(models).mean(axis=1), strict=True))


def kept(measure, tissue: str, seed: int, keep: Path | None) -> dict:
    file = keep and keep / f"{measure.__name__} {tissue} {seed}.json"
    if file and file.exists():
        return json.loads(file.read_text())
    with tempfile.TemporaryDirectory() as scratch:
        result = measure(list(splits(tissue))[seed], seed, Path(scratch))
    if file:
        file.write_text(json.dumps(result))
    return result


@click.command()
@click.option("--keep", type=Path, help="A folder for finished scores, which are not run again.")
def main(keep: Path | None) -> None:
    tune_process()
    runs = [kept(measured, tissue, seed, keep) for tissue in TISSUES for seed in (0, 1)]
    old = [kept(released, tissue, 0, keep) for tissue in TISSUES]
    dice, rated = [], []
    for name in runs[0]:
        found = {
            key: np.reshape([run[name][key] for run in runs], (-1, 2)) for key in runs[0][name]
        }
        ours, lead = found["svgpcr"], (found["svgpcr"] - found["majority"]).mean(axis=1)
        over_old = ours[:, 0] - [each.get(name, np.nan) for each in old]
        leads = (f"{each.mean():+.3f} ({each.min():+.3f})" for each in (lead, over_old))
        leads = (text.replace("+nan (+nan)", "") for text in leads)
        dice.append([name, ours.mean(), *ours.mean(axis=1), *leads])
        if intervals := found["intervals"].sum():
            covered = f"{found['held'].sum() / intervals:.0%} of {intervals:,}"
            faultless = found["skill"].min(), found["habits"].sum()
            rated.append([name, found["error"].mean(), covered, *faultless])
    leads = ["Over majority vote (least)", "Over 0.1.1 (least)"]
    print_table("Dice on held-out fields", ["Simulated crowd", "Mean", *TISSUES, *leads], dice)
    header = ["Simulated crowd", "Worst error", "Intervals that hold", "Least skill", "Habits"]
    print_table("Ratings", header, rated)


if __name__ == "__main__":
    main()
