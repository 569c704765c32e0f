"""What ten simulated strokes do to a held-out patient's map, and to the other patients' maps.

A stroke is a straight dab of the brush, in the true class and within it. The model is trained on a
simulated crowd's dabs. A patient is one field; A0D2 has a single patient, and so no others.
"""

import csv
import logging
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import click
import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage

import svgpcr
from benchmarks.common import DATA, print_table
from benchmarks.tissues import TISSUES, Field, Split, splits
from svgpcr.annotations.vectorize.trace import trace
from svgpcr.grid import Box, Grid
from svgpcr.hardware import tune_process
from svgpcr.maps.tissue_map import TissueMap
from svgpcr.options import SlideOptions
from svgpcr.simulate.crowds import named_crowds
from svgpcr.slides.local import LocalSlide
from svgpcr.study.corrections import Corrections
from svgpcr.trained.model import TissueModel
from svgpcr.workflows.refine.live import LiveSlide

STROKES, LENGTH_UM, WIDTH_UM = 10, 200.0, 20.0
Labels = NDArray[np.uint8]
Mask = NDArray[np.bool_]


class Patient:
    """`truth` and `drawn` are on the grid of the map's labels."""

    def __init__(self, model: TissueModel, split: Split, field: Field) -> None:
        self.slide = LocalSlide(field.image, SlideOptions(mpp=split.mpp))
        self.live, self.classes = LiveSlide(model, self.slide), model.classes
        self.bounds = Grid(1).bounds(Box(0, 0, *field.truth.shape[::-1]).trimmed(field.truth > 0))
        self.first = self.live.map(self.bounds)
        grid, codes = self.first.grid, [0, *(model.classes.index(n) + 1 for n in split.classes)]
        y, x = (
            (start + grid.cell_px * (np.arange(cells) + 0.5)).astype(int).clip(max=size - 1)
            for start, cells, size in zip(
                (grid.top_px, grid.left_px), self.first.labels.shape, field.truth.shape, strict=True
            )
        )
        self.truth: Labels = np.array(codes, np.uint8)[field.truth[y][:, x]] * (
            self.first.labels > 0
        )
        self.drawn = np.zeros(self.truth.shape, bool)

    def refined_by(self, choose: "Chooser") -> tuple[float, float]:
        """The wrong cells outside the strokes: in the first map, and in the last."""
        self.drawn[:], latest = False, self.first
        for _ in range(STROKES):
            if not (self.truth > 0)[~self.drawn].any() or not self.errors(latest).any():
                break
            self.drawn |= self._stroke(*choose(self, latest))
            found = trace(self.truth * self.drawn, self.first.grid).polygons
            areas = {self.classes[k - 1]: shapely.MultiPolygon(found[k]) for k in found if found[k]}
            self.live.correct(Corrections(self.slide, areas, {name: Counter() for name in areas}))
            latest = self.live.map(self.bounds)
        return float(self.errors(self.first).sum()), float(self.errors(latest).sum())

    def errors(self, tissue_map: TissueMap) -> Mask:
        return np.asarray((tissue_map.labels != self.truth) & (self.truth > 0) & ~self.drawn)

    def _stroke(self, place: Sequence[int], within: Mask) -> Mask:
        """Through `place`, along the piece of `within` that holds it."""
        pieces, um = ndimage.label(within)[0], self.first.grid.cell_px * self.first.mpp
        offsets = np.argwhere(pieces == pieces[tuple(place)]) - place
        near = offsets[np.hypot(*offsets.T) * um <= LENGTH_UM / 2]
        across = np.linalg.eigh(near.T @ near)[1][:, 0]
        stroke = np.zeros_like(within)
        stroke[tuple((near[np.abs(near @ across) * um <= WIDTH_UM / 2] + place).T)] = True
        return stroke


Chooser = Callable[[Patient, TissueMap], tuple[Sequence[int], Mask]]
"""Gives the cell at which to draw, and the cells that the stroke may cover."""


def largest_error(patient: Patient, latest: TissueMap) -> tuple[Sequence[int], Mask]:
    errors = patient.errors(latest)
    pieces = [
        ndimage.label(errors & (patient.truth == k))[0] for k in np.unique(patient.truth[errors])
    ]
    largest = max((each == np.bincount(each[each > 0]).argmax() for each in pieces), key=np.sum)
    depth = ndimage.distance_transform_edt(np.pad(largest, 1))[1:-1, 1:-1]
    return np.unravel_index(depth.argmax(), depth.shape), largest


def doubtful(patient: Patient, latest: TissueMap) -> tuple[Sequence[int], Mask]:
    """She draws at the nearest place whose class is known."""
    known = np.argwhere((patient.truth > 0) & ~patient.drawn)
    spot = latest.grid.to_cells(np.array(patient.live.next_spot(latest) or (0, 0)))[::-1]
    place = known[np.hypot(*(known + 0.5 - spot).T).argmin()]
    return place, patient.truth == patient.truth[tuple(place)]


def at_random(patient: Patient, _: TissueMap) -> tuple[Sequence[int], Mask]:
    known = np.argwhere((patient.truth > 0) & ~patient.drawn)
    place = np.random.default_rng(len(known)).choice(known)
    return place, patient.truth == patient.truth[tuple(place)]


CHOOSERS = {"largest error": largest_error, "doubtful spot": doubtful, "random": at_random}


def dice(patients: Sequence[Patient], model: TissueModel) -> float:
    """Of `model` on all these patients together: the mean over classes."""
    said = []
    for patient in patients:
        patient.live.model = model
        said.append(patient.live.map(patient.bounds).labels[patient.truth > 0])
    found, true = (
        np.concatenate(said),
        np.concatenate([one.truth[one.truth > 0] for one in patients]),
    )
    both = [
        2 * np.sum((found == k) & (true == k)) / (np.sum(found == k) + np.sum(true == k))
        for k in np.unique(true)
    ]
    return float(np.mean(both))


def scores(split: Split, n_patients: int) -> dict[str, tuple[float, float]]:
    """By chooser: the share of the error that goes, and the mean change in the others' Dice."""
    with tempfile.TemporaryDirectory() as scratch:
        split.write_study(Path(scratch, "study"), named_crowds(split.classes)["dabs"], seed=0)
        model = svgpcr.train(Path(scratch, "study"), mpp=split.mpp)
    everyone = [Patient(model, split, field) for field in distinct(split)[:n_patients]]
    found = {}
    for name, choose in CHOOSERS.items():
        errors, changes = [], []
        for patient in everyone:
            errors.append(patient.refined_by(choose))
            if others := [one for one in everyone if one is not patient]:
                changes.append(dice(others, patient.live.model) - dice(others, model))
        before, after = np.sum(errors, axis=0)
        found[name] = 1 - after / before, float(np.mean(changes)) if changes else np.nan
    return found


def distinct(split: Split) -> list[Field]:
    """The first test field of each patient. Where patients are not known, each field is one."""
    index = DATA / "tissue" / split.tissue / "index.csv"
    rows = csv.DictReader(index.read_text().splitlines()) if index.exists() else ()
    patient_of = {row["field"]: row["patient"] for row in rows}
    fields: dict[str, Field] = {}
    for field in split.test:
        fields.setdefault(patient_of.get(field.image.stem) or field.image.stem, field)
    return list(fields.values())


@click.command()
@click.option("--use", default="report", type=click.Choice(["choose", "report"]))
@click.option("--patients", default=6, help="The most of each tissue.")
def main(use: str, patients: int) -> None:
    tune_process()
    logging.disable()
    found = [scores(next(splits(tissue, use)), patients) for tissue in TISSUES]
    titles = "Share of the error outside the strokes that goes", "Change in other patients' Dice"
    for column, title in enumerate(titles):
        figures = {name: [each[name][column] for each in found] for name in CHOOSERS}
        rows = [[name, float(np.nanmean(row)), *map(float, row)] for name, row in figures.items()]
        print_table(title, ["Strokes at", "Mean", *TISSUES], rows)


if __name__ == "__main__":
    main()
