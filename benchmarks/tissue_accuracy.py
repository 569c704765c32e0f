"""Dice on A0D2, from its experts' labels and from simulated crowds.

`train` learns from one half of the region and `predict` maps the other, then the halves swap.
The polygons that are written are scored, by area, against the experts' mask.
"""

import itertools
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.stats import sem

from benchmarks import bcss
from benchmarks.common import print_table
from svgpcr.maps.dice import dice

SEEDS = (0, 1, 2)
FURTHER_SEEDS = range(3, 13)
ROWS = {
    "Experts' labels": (None, []),
    "Experts' labels, `paper` recipe": (None, ["--recipe", "paper"]),
    "Standard crowd, SVGPCR": ("standard", []),
    "Standard crowd, majority vote": ("standard", ["--method", "svgp-mv"]),
    "Mild crowd, SVGPCR": ("mild", []),
    "Mild crowd, majority vote": ("mild", ["--method", "svgp-mv"]),
}


def other_half_dice(half: str, crowd: str | None, flags: list[str], seed: int) -> list[float]:
    """Each class's Dice on the half that was not trained on."""
    unseen = bcss.OTHER_HALF[half]
    with tempfile.TemporaryDirectory() as temporary:
        study, model, maps = (Path(temporary, name) for name in ("study", "model", "maps"))
        bcss.write_bcss_study(study, half=half, crowd=crowd, seed=seed)
        bcss.svgpcr("train", study, "-o", model, "--seed", seed, *flags)
        region = bcss.half_region("A0D2", unseen)
        bcss.svgpcr("predict", model, study / "A0D2.tiff", "-o", maps, "--region", region)
        (document,) = maps.glob("A0D2.region-*.json")
        scores = dice(bcss.written_shapes(document), bcss.truth_shapes("A0D2", half=unseen))
    return [scores[name] for name in bcss.THREE_CLASSES]


def by_seed(title: str, seeds: Sequence[int]) -> np.ndarray:
    """(seed, class): Dice, as the mean of the two halves."""
    runs = itertools.product(seeds, bcss.OTHER_HALF)
    scores = [other_half_dice(half, *ROWS[title], seed) for seed, half in runs]
    return np.reshape(scores, (len(seeds), len(bcss.OTHER_HALF), -1)).mean(axis=1)


def row(title: str) -> list[object]:
    scores = by_seed(title, SEEDS)
    each_seed = ", ".join(f"{score:.3f}" for score in scores.mean(axis=1))
    return [title, scores.mean(), each_seed, *scores.mean(axis=0)]


def main() -> None:
    header = ["Trained on", "Mean Dice", "By seed", *bcss.THREE_CLASSES]
    print_table("A0D2, three classes, on the other half", header, map(row, ROWS))

    ours, majority = (
        by_seed(f"Standard crowd, {name}", FURTHER_SEEDS).mean(axis=1)
        for name in ("SVGPCR", "majority vote")
    )
    columns = {"SVGPCR": ours, "Majority vote": majority, "Lead": ours - majority}
    print_table(
        f"{len(FURTHER_SEEDS)} further standard crowds",
        ["Dice", "Mean", "Standard error", "Least", "Most"],
        ([name, each.mean(), sem(each), each.min(), each.max()] for name, each in columns.items()),
    )


if __name__ == "__main__":
    main()
