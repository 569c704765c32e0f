"""Four real tissues as studies: fields to train on, and other patients' fields to score on."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from benchmarks import bcss
from benchmarks.common import DATA
from svgpcr.annotations.raster import rasterize
from svgpcr.grid import Box, Grid
from svgpcr.options import SlideOptions
from svgpcr.simulate.crowd import CrowdWork, Person, outlines, simulate_crowd
from svgpcr.simulate.study import write_drawing
from svgpcr.simulate.styles import Mask
from svgpcr.slides.local import LocalSlide
from svgpcr.trained.model import TissueModel
from svgpcr.workflows.mapping import Mapper

TISSUES = ("A0D2", "colon_glands", "colon_biopsies", "lung")


@dataclass(frozen=True)
class Field:
    image: Path
    truth: Mask
    """In base pixels. Only where it has a class is anything drawn or scored."""


@dataclass(frozen=True)
class Split:
    tissue: str
    classes: tuple[str, ...]
    """The class of interest first."""
    mpp: float
    train: Sequence[Field]
    test: Sequence[Field]

    def write_study(self, folder: Path, people: Sequence[Person], seed: int) -> list[CrowdWork]:
        """The training fields, as a simulated crowd draws them. Train with `--mpp`."""
        truths = [field.truth for field in self.train]
        work = simulate_crowd(truths, self.mpp, len(self.classes), people, seed)
        folder.mkdir(parents=True)
        for field, slide in zip(self.train, work, strict=True):
            (folder / field.image.name).symlink_to(field.image)
            for person, drawn in slide.drawn.items():
                if shapes := outlines(drawn, self.classes, slide.step_px):
                    write_drawing(folder, person, field.image.stem, shapes, bcss.COLORS)
        return work

    def dice(self, models: Sequence[TissueModel]) -> np.ndarray:
        """(model, class): of the polygons on all test fields together, from one network pass."""
        mapper = Mapper(models[0], others=models[1:])
        both, either = np.zeros((2, len(models), len(self.classes)))
        for field in self.test:
            known, whole = field.truth > 0, Box(0, 0, *field.truth.shape[::-1])
            region = shapely.box(*Grid(1).bounds(whole.trimmed(known)))
            slide = LocalSlide(field.image, SlideOptions(mpp=self.mpp))
            true = field.truth[known]
            for index, found in enumerate(mapper.map_all(slide, region=region)):
                shapes = [shapely.MultiPolygon(found.polygons.get(name)) for name in self.classes]
                said = rasterize(shapes, Grid(1), whole)[known]
                both[index] += self._counts(said[said == true])
                either[index] += self._counts(said) + self._counts(true)
        return 2 * both / either

    def _counts(self, labels: Mask) -> np.ndarray:
        return np.bincount(labels, minlength=len(self.classes) + 1)[1:]


def splits(tissue: str, use: str = "report") -> Iterator[Split]:
    """Two splits: one fold's `choose` fields to train on, and the other fold's `use` fields.

    A0D2 is one region, whose halves take turns. Only one fold of lung has `report` fields, so
    that split comes twice.
    """
    if tissue == "A0D2":
        halves = [
            [Field(bcss.slide_path(tissue), bcss.truth_mask(tissue, half=half))]
            for half in bcss.OTHER_HALF
        ]
        for train, test in halves, halves[::-1]:
            yield Split(tissue, tuple(bcss.THREE_CLASSES), bcss.MPP, train, test)
        return
    folder = DATA / "tissue" / tissue
    with (folder / "index.csv").open() as table:
        rows = list(csv.DictReader(table))

    def fields(fold: int, use: str) -> list[Field]:
        names = [row["field"] for row in rows if (int(row["fold"]), row["use"]) == (fold, use)]
        masks = (np.asarray(Image.open(folder / "masks" / f"{name}.png")) for name in names)
        return [
            # The published masks have the epithelium or tumor second.
            Field(folder / "images" / f"{name}.jpg", np.array([0, 2, 1], np.uint8)[mask])
            for name, mask in zip(names, masks, strict=True)
            if mask.any()
        ]

    for fold in 0, 1:
        held_out = 1 - fold if fields(1 - fold, use) else fold
        train, test = fields(1 - held_out, "choose"), fields(held_out, use)
        yield Split(tissue, ("tumor", "stroma"), float(rows[0]["mpp"]), train, test)
