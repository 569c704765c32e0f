"""Two small real crowds: on AI4SkIN's skin tumors, and five non-pathologists on BCSS patches."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.aggregators import AGGREGATORS
from benchmarks.common import DATA, print_table
from benchmarks.labelme import by_estimator, by_method
from svgpcr import train
from svgpcr.maps.dice import class_dice
from svgpcr.model.votes import Votes
from svgpcr.report.people import people_of

SEEDS = range(5)
BCSS_CLASSES = ("other", "tumor", "stroma", "inflammation", "necrosis")


def ai4skin() -> None:
    """Trains on the published training split, and scores the other two against the expert."""
    stored = np.load(DATA / "ai4skin" / "ai4skin.npz")
    taught, truth = stored["split"] == "train", stored["truth"].astype(int)
    labels = stored["labels"][taught].astype(int)
    item, annotator = np.nonzero(labels >= 0)
    votes = Votes(item, annotator, labels[item, annotator], *labels.shape, truth.max() + 1)
    learners = {
        "`svgpcr`": by_estimator,
        "Majority vote": partial(by_method, method="svgp-mv"),
        **{
            name: partial(by_method, method="svgp-gold", aggregate=aggregate)
            for name, aggregate in AGGREGATORS.items()
        },
        "The expert's labels": partial(by_method, method="svgp-gold"),
    }
    kinds = [name for name in stored if name.startswith("features")]

    def accuracy(learn, features) -> float:
        given = features[taught], votes, truth[taught], features[~taught]
        return float(np.mean([learn(*given, seed).argmax(1) == truth[~taught] for seed in SEEDS]))

    scores = {
        name: [accuracy(learn, stored[kind]) for kind in kinds] for name, learn in learners.items()
    }
    print_table(
        f"AI4SkIN: accuracy on {np.sum(~taught)} held-out tumors",
        ["Learnt from", "Mean", *kinds],
        [(name, float(np.mean(each)), *each) for name, each in scores.items()],
    )


def bcss_crowd() -> None:
    """The expert's masks are not in the study, and only score each person afterwards."""
    folder, size = DATA / "bcss_crowd", len(BCSS_CLASSES)
    with tempfile.TemporaryDirectory() as scratch:
        study = Path(scratch)
        rows = [f"{code},{name}" for code, name in enumerate([*BCSS_CLASSES, "ignore"])]
        (study / "classes.csv").write_text("\n".join(["code,label", *rows]))
        (study / "slides").symlink_to(folder / "patches")
        (study / "annotations").mkdir()
        for person in (folder / "masks").glob("NP*"):
            (study / "annotations" / person.name).symlink_to(person)
        record = train(study, mpp=0.25).crowd
    table = []
    for person in people_of(record):
        confusion = np.zeros((size + 1, size + 1))
        masks = sorted((folder / "masks" / person.name).glob("*.png"))
        for path in masks:
            pair = (
                np.asarray(Image.open(each)) for each in (folder / "masks/expert" / path.name, path)
            )
            np.add.at(confusion, tuple(pair), 1)
        known = confusion[:size, :size]
        true = float(np.nanmean(class_dice(known))), known.trace() / known.sum()
        table.append(
            [
                person.name,
                len(masks),
                person.overall_skill,
                true[0],
                person.precision,
                true[1],
                person.doubt,
            ]
        )
    header = ["Annotator", "Patches", "Skill", "Dice with the expert", "Right, as rated"]
    print_table("BCSS", [*header, "Right, by the expert", "Weakly known"], table)


if __name__ == "__main__":
    ai4skin()
    bcss_crowd()
