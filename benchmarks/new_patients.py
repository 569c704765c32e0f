"""Dice on the `report` fields of four tissues, beside release 0.1.1 and two rivals.

Each learns from the expert's masks, and from simulated dabs. svgpcr runs as its `train` and
`predict` commands, and the polygons that it writes are scored. Unclassified tissue counts as wrong.
"""

import itertools
import json
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from types import ModuleType

import click
import cv2
import numpy as np
import shapely

from benchmarks.bcss import written_shapes
from benchmarks.common import print_table
from benchmarks.release import TODAY, release, run_cold
from benchmarks.rivals import random_trees, unet
from benchmarks.tissues import TISSUES, Field, Split, splits
from svgpcr.annotations.raster import rasterize
from svgpcr.grid import Box, Grid
from svgpcr.hardware import tune_process
from svgpcr.simulate.crowd import CrowdWork
from svgpcr.simulate.crowds import named_crowds
from svgpcr.simulate.styles import Mask

CROWDS = "masks", "dabs"
Outcome = tuple[list[Mask], float]
"""The labels of each test field, and the processor seconds of training."""


def by_commands(recipe: str | None, split: Split, study: Path, _: Sequence[CrowdWork]) -> Outcome:
    """With no recipe, release 0.1.1."""
    run = partial(run_cold, TODAY if recipe else release())
    model, maps, scale = study.with_name("model"), study.with_name("maps"), ("--mpp", split.mpp)
    trained = run("train", study, "-o", model, "--recipe", recipe or "fine", *scale)
    run("predict", model, *(field.image for field in split.test), "-o", maps, *scale)
    labels = []
    for field in split.test:
        found = written_shapes(maps / f"{field.image.stem}.json")
        shapes = [found.get(name, shapely.Polygon()) for name in split.classes]
        labels.append(rasterize(shapes, Grid(1), Box(0, 0, *field.truth.shape[::-1])))
    return labels, trained.processor_seconds


def by_rival(rival: ModuleType, split: Split, _: Path, work: Sequence[CrowdWork]) -> Outcome:
    """It works at its own scale, or at that of the fields where they are coarser."""

    def pixels(field: Field) -> np.ndarray:
        share, image = min(1, split.mpp / rival.MPP), cv2.imread(field.image, cv2.IMREAD_COLOR_RGB)
        return cv2.resize(image, None, fx=share, fy=share, interpolation=cv2.INTER_AREA)

    images, drawn = [pixels(field) for field in split.train], []
    for image, slide in zip(images, work, strict=True):
        everyone = np.max(list(slide.drawn.values()), axis=0)
        drawn.append(cv2.resize(everyone, image.shape[1::-1], None, 0, 0, cv2.INTER_NEAREST_EXACT))
    start = time.process_time()
    probabilities = rival.train(images, drawn)
    seconds = time.process_time() - start
    maps = (cv2.resize(probabilities(pixels(each)), each.truth.shape[::-1]) for each in split.test)
    return [each.argmax(axis=2).astype(np.uint8) + 1 for each in maps], seconds


CONTENDERS = {
    "fine": partial(by_commands, "fine"),
    "fast": partial(by_commands, "fast"),
    "0.1.1": partial(by_commands, None),
    "U-Net": partial(by_rival, unet),
    "trees": partial(by_rival, random_trees),
}


def score(contender: str, crowd: str, split: Split) -> tuple[float, float]:
    """The mean of the classes' Dice over all test fields together, and the seconds of training."""
    with tempfile.TemporaryDirectory() as scratch:
        study = Path(scratch, "study")
        work = split.write_study(study, named_crowds(split.classes)[crowd], seed=0)
        labels, seconds = CONTENDERS[contender](split, study, work)
    true = np.concatenate([field.truth.ravel() for field in split.test])
    said = np.concatenate([each.ravel() for each in labels]) * (true > 0)
    both, said, true = (
        np.bincount(each, minlength=len(split.classes) + 1)[1:]
        for each in (said[said == true], said, true)
    )
    return float(np.mean(2 * both / (said + true))), seconds


@click.command()
@click.argument("contenders", nargs=-1, type=click.Choice(list(CONTENDERS)))
@click.option("--keep", type=Path, help="A folder for finished scores, which are not run again.")
def main(contenders: Sequence[str], keep: Path | None) -> None:
    tune_process()
    rows = []
    for crowd, contender in itertools.product(CROWDS, contenders or CONTENDERS):
        scores = []
        for tissue in TISSUES:
            file = keep and keep / f"{contender} {crowd} {tissue}.json"
            if file and file.exists():
                scores.append(json.loads(file.read_text()))
                continue
            distinct = itertools.islice(splits(tissue), 1 if tissue == "lung" else 2)
            scores.append([score(contender, crowd, split) for split in distinct])
            if file:
                file.write_text(json.dumps(scores[-1]))
        dice, seconds = np.transpose([np.mean(each, axis=0) for each in scores])
        rows.append([crowd, contender, dice.mean(), *dice, seconds.mean()])
    header = ["Trained on", "", "Mean", *TISSUES, "Training, processor s"]
    print_table("Dice on held-out fields", header, rows)


if __name__ == "__main__":
    main()
