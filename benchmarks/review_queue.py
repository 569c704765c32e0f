"""How much more often the labels in the review queue are wrong than labels are overall.

The tissue is real and the crowds are simulated. Both commands run with their defaults.
"""

import csv
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from benchmarks import bcss
from benchmarks.common import print_table
from svgpcr.simulate.crowd import CrowdWork
from svgpcr.simulate.styles import Mask

SEEDS = range(3)


def wrong_share(pieces: Iterable[tuple[Mask, Mask]]) -> float:
    """Of all that is labelled in pairs of a drawing and its truth."""
    drawn, truth = (np.concatenate(masks, axis=None) for masks in zip(*pieces, strict=True))
    return float(np.mean((drawn != truth)[drawn > 0]))


def queued(row: Mapping[str, str], work: CrowdWork) -> tuple[Mask, Mask]:
    """All that the person drew in the row's square, whichever class the row doubts."""
    left, top, width, height = (int(row[key]) for key in ("left", "top", "width", "height"))
    rows = slice(top // work.step_px, (top + height) // work.step_px)
    columns = slice(left // work.step_px, (left + width) // work.step_px)
    return work.drawn[row["annotator"]][rows, columns], work.truth[rows, columns]


def measured(crowd: str, seed: int) -> tuple[float, float, float]:
    """The share of wrong labels: overall, in the queue's top tenth, and in the whole queue."""
    with tempfile.TemporaryDirectory() as scratch:
        study, model, out = (Path(scratch, name) for name in ("study", "model", "out"))
        (work,) = bcss.write_bcss_study(study, crowd=crowd, seed=seed)
        bcss.svgpcr("train", study, "-o", model, "--seed", seed)
        bcss.svgpcr("suggest", model, study, "-o", out)
        with (out / "review.csv").open(encoding="utf-8") as table:
            queue = [queued(row, work) for row in csv.DictReader(table)]
    overall = wrong_share((drawn, work.truth) for drawn in work.drawn.values())
    return overall, wrong_share(queue[: len(queue) // 10]), wrong_share(queue)


def main() -> None:
    rows = []
    for crowd in bcss.CROWDS:
        runs = np.array([measured(crowd, seed) for seed in SEEDS])
        overall, top, whole = runs.mean(axis=0).tolist()
        by_seed = ", ".join(f"{ratio:.1f}" for ratio in runs[:, 1] / runs[:, 0])
        rows.append((crowd, overall, top, whole, f"{top / overall:.1f}", by_seed))
    header = ["Simulated crowd", "Overall", "Top tenth", "Whole queue", "Top / overall", "By seed"]
    print_table(f"Share of wrong labels on A0D2, mean of {len(SEEDS)} seeds", header, rows)


if __name__ == "__main__":
    main()
