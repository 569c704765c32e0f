"""A mapped slide: probabilities on cells, and the labels, polygons and areas that follow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import cv2
import numpy as np
import orjson
import torch
from numpy.typing import NDArray
from shapely import Polygon
from shapely.geometry.base import BaseGeometry
from torch import Tensor

from svgpcr.annotations.bulk import collector_paused
from svgpcr.annotations.layers import layer_document, layer_json
from svgpcr.annotations.raster import rasterize
from svgpcr.annotations.vectorize.trace import Traced, trace
from svgpcr.display import data_frame, notebook_html
from svgpcr.grid import Box, Grid
from svgpcr.maps.areas import UNCLASSIFIED, Areas, LabelTiles, count_areas
from svgpcr.maps.files import write_map
from svgpcr.maps.identity import Identity
from svgpcr.maps.overlay import as_png, draw_overlay, shades_unlike
from svgpcr.maps.scratch import disk_zeros
from svgpcr.maps.verdict import Comparison, Evidence, Verdict, judge, remarks_on
from svgpcr.options import PredictOptions
from svgpcr.slides.pixels import readers
from svgpcr.slides.slide import Header, Pixels, Slide
from svgpcr.slides.tissue import TissueMask

if TYPE_CHECKING:
    import pandas as pd

LABELS_PER_CELL = 2
"""Each way. Probabilities are interpolated, so borders run between the cells' centres."""
DOUBT_BANDS = {"somewhat uncertain": 0.5, "very uncertain": 0.8}
"""The least uncertainty of each band."""


@dataclass(frozen=True, eq=False, repr=False)
class TissueMap:
    slide: Slide
    classes: tuple[str, ...]
    colors: Mapping[str, str]
    model_hash: str
    region: BaseGeometry | None
    tissue: TissueMask
    cell_grid: Grid
    probabilities: NDArray[np.uint8]
    """(row, column, class) on `cell_grid`. They sum to 255 on tissue, and are 0 elsewhere."""
    novel: NDArray[np.uint8]
    """(row, column): 1 where the tissue is unlike any that the model was trained on."""
    blocks: tuple[Box, ...]
    """The cells outside these are empty."""
    annotator: str | None = None
    options: PredictOptions = PredictOptions()
    """They choose the files that `save` writes."""
    comparison: Comparison | None = None
    """With the training slides, if the model knows them."""
    corrections: Sequence[tuple[str, BaseGeometry]] = ()
    """The class and area of each that `labels` follow."""

    title: ClassVar[str] = "SVGPCR tissue map"
    blank: ClassVar[str] = "no tissue"
    """What the label 0 means."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.header.name}: {self.areas}; {self.verdict}>"

    def _repr_html_(self) -> str:
        rows = [
            [name, f"{self.areas_mm2[name]:.4g}", f"{share:.1%}" if share >= 0 else ""]
            for name, share in self.areas.shares.items()
        ]
        table = [["Class", "Area (mm²)", "Share"], *rows]
        return notebook_html(self.identity.name, table, self.remarks, as_png(self.overlay))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each class, with its area and its share of the classified tissue."""
        rows = ((name, self.areas_mm2[name], share) for name, share in self.areas.shares.items())
        return data_frame(["class", "area_mm2", "share"], rows)

    def save(self, folder: Path | str) -> list[Path]:
        """Writes the files that `svgpcr predict` does, and returns their paths."""
        return write_map(self, Path(folder).expanduser(), self.options)

    @property
    def header(self) -> Header:
        return self.slide.header

    @property
    def mpp(self) -> float:
        return self.header.mpp

    @property
    def identity(self) -> Identity:
        return Identity(self.slide, self.region, self.annotator)

    @property
    def grid(self) -> Grid:
        """That of `labels`."""
        return replace(self.cell_grid, cell_px=self.cell_grid.cell_px / LABELS_PER_CELL)

    @cached_property
    def labels(self) -> NDArray[np.uint8]:
        """(row, column): 0 for no tissue, i + 1 for `classes[i]`, or `UNCLASSIFIED`."""
        labels = disk_zeros(self._cells.scaled(LABELS_PER_CELL).shape)
        for block, found in zip(self.blocks, readers().map(self._labels, self.blocks), strict=True):
            labels[_of(block.scaled(LABELS_PER_CELL))] = found
        return labels

    @cached_property
    def traced(self) -> Traced:
        return trace(self.labels, self.grid, clip=self.identity.extent)

    @property
    def polygons(self) -> dict[str, list[Polygon]]:
        """In base pixels, for every class. Unclassified tissue has none."""
        found = self.traced.polygons
        return {name: found.get(label, []) for label, name in enumerate(self.classes, start=1)}

    @cached_property
    def areas(self) -> Areas:
        return self.areas_within(self.identity.extent)

    def areas_within(self, shape: BaseGeometry) -> Areas:
        """Of the part of the map that lies inside `shape`, in base pixels."""
        return count_areas(self._tiles(), shape & self.identity.extent, self.classes, self.mpp)

    @property
    def areas_mm2(self) -> dict[str, float]:
        return dict(self.areas.classes_mm2)

    @property
    def unclassified_mm2(self) -> float:
        return self.areas.unclassified_mm2

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why the verdict is not `ok`, if it is not."""
        return self._verdict.reasons

    @property
    def verdict(self) -> str:
        return self._verdict.word

    @property
    def remarks(self) -> list[str]:
        """What someone who reads the map or its areas should know."""
        coarsened = "traced" in vars(self) and self.traced.coarsened  # Only polygons that exist.
        remarks = remarks_on(self.header, self.areas, self._verdict, coarsened)
        return remarks + self.tissue.remarks(self.header)

    @cached_property
    def overlay(self) -> Pixels:
        colors = {name: self.colors[name] for name in self.classes}
        bounds = self.identity.extent.bounds
        return draw_overlay(self.slide, bounds, self._tiles(), colors, self.mpp)

    def uncertainty(self) -> NDArray[np.uint8]:
        """(row, column) on `cell_grid`: entropy, from 0 for sure to 255 for even odds.

        Unclassified tissue is 255, whatever its probabilities.
        """
        shares = np.arange(256) / 255
        terms = -255 * shares * np.log(np.maximum(shares, 1e-9)) / np.log(len(self.classes))
        doubt = disk_zeros(self._cells.shape)
        for cells in map(_of, self.blocks):
            entropy = terms[self.probabilities[cells]].sum(axis=2).round().clip(0, 255)
            doubt[cells] = np.where(self.novel[cells], 255, entropy)
        return doubt

    def following(self, corrections: Sequence[tuple[str, BaseGeometry]]) -> "TissueMap":
        """The map with the tissue under each correction given to its class. It takes over this
        map's arrays, which may be large."""
        sure = 255 * np.eye(len(self.classes), dtype=np.uint8)
        followed = replace(self, corrections=corrections)
        for block in self.blocks if corrections else ():
            said, cells = followed._corrected(self.cell_grid, block), _of(block)
            is_said = (said > 0) & self.probabilities[cells].any(axis=2)
            self.probabilities[cells][is_said] = sure[said[is_said] - 1]
            self.novel[cells][is_said] = 0
        return followed

    def as_annotator(self, name: str, reliability: NDArray[np.float64]) -> "TissueMap":
        """What a person with this `reliability` (said, true) would draw."""
        said = disk_zeros(self.probabilities.shape)
        for cells in map(_of, self.blocks):
            said[cells] = as_bytes(
                torch.from_numpy(self.probabilities[cells] @ reliability.T / 255)
            )
        return replace(self, probabilities=said, annotator=name, corrections=())

    @collector_paused()
    def document(self) -> dict[str, Any]:
        """The map as a DSA annotation layer."""
        return dict(orjson.loads(self.document_json()))

    def document_json(self) -> bytes:
        name = f"SVGPCR as {self.annotator}" if self.annotator else self.title
        attributes = {
            **self._attributes(self.identity.kind),
            "areas_mm2": self.areas_mm2,
            "unclassified_mm2": self.unclassified_mm2,
            "mpp": self.mpp,
            "colors": dict(self.colors),
            "verdict": self.verdict,
            "reasons": self.reasons,
        }
        return layer_json(name, self.polygons, self.colors, attributes)

    def uncertainty_document(self) -> dict[str, Any]:
        limits = [255 * least for least in DOUBT_BANDS.values()]
        bands = np.digitize(np.arange(256), limits).astype(np.uint8)[self.uncertainty()]
        found = trace(bands, self.cell_grid, clip=self.identity.extent).polygons
        polygons = {name: found.get(band, []) for band, name in enumerate(DOUBT_BANDS, start=1)}
        colors = dict(zip(DOUBT_BANDS, shades_unlike(self.colors.values()), strict=True))
        return layer_document(
            "SVGPCR uncertainty", polygons, colors, self._attributes("uncertainty")
        )

    @property
    def _verdict(self) -> Verdict:
        return judge(Evidence(self.areas, self.header.mpp_doubt, self.comparison))

    @property
    def _cells(self) -> Box:
        return Box(0, 0, self.probabilities.shape[1], self.probabilities.shape[0])

    def _tiles(self) -> LabelTiles:
        blocks = (block.scaled(LABELS_PER_CELL) for block in self.blocks)
        return [(block, self.labels[_of(block)]) for block in blocks], self.grid

    def _attributes(self, kind: str) -> dict[str, Any]:
        return {"kind": kind, "model": self.model_hash, **self.identity.attributes()}

    def _corrected(self, grid: Grid, cells: Box) -> NDArray[np.uint8]:
        """(row, column): the label that a correction gives a cell, or 0."""
        labels = [0, *(self.classes.index(name) + 1 for name, _ in self.corrections)]
        areas = [area for _, area in self.corrections]
        return np.array(labels, np.uint8)[rasterize(areas, grid, cells)]

    def _labels(self, block: Box) -> NDArray[np.uint8]:
        around = block.grown(1) & self._cells
        fine, fine_around = block.scaled(LABELS_PER_CELL), around.scaled(LABELS_PER_CELL)

        def finer(plane: NDArray[Any]) -> NDArray[Any]:
            size = fine_around.width, fine_around.height
            return cv2.resize(plane, size, interpolation=cv2.INTER_LINEAR)[fine.within(fine_around)]

        best, labels = np.zeros(fine.shape, np.float32), np.zeros(fine.shape, np.uint8)
        planes = np.moveaxis(self.probabilities[_of(around)], 2, 0).astype(np.float32, order="C")
        for label, plane in enumerate(planes, start=1):
            chance = finer(plane)
            np.copyto(labels, label, where=chance > best)
            np.maximum(best, chance, out=best)
        novel = finer(self.novel[_of(around)].astype(np.float32))
        np.copyto(labels, UNCLASSIFIED, where=novel > 0.5)
        if self.corrections:
            said = self._corrected(self.grid, fine)
            np.copyto(labels, said, where=said > 0)
        labels *= self.tissue.on(self.grid, fine)
        if self.region is not None:
            labels *= rasterize([self.region.buffer(self.grid.cell_px)], self.grid, fine)
        return labels


def as_bytes(probabilities: Tensor) -> Tensor:
    """(..., class) from 0 to 1, as bytes that sum to exactly 255 wherever those summed to 1."""
    # Classes first, since a GPU is slow to accumulate along a short last axis.
    totals = (255 * probabilities.movedim(-1, 0).cumsum(dim=0)).round()
    return totals.diff(dim=0, prepend=torch.zeros_like(totals[:1])).movedim(0, -1).byte()


def _of(cells: Box) -> tuple[slice, slice]:
    return cells.within(Box(0, 0, 0, 0))
