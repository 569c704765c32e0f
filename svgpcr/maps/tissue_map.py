"""A mapped slide: probabilities on cells, and the labels, polygons and areas that follow."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import orjson
import shapely
import torch
from numpy.typing import NDArray
from shapely import Polygon
from shapely.geometry.base import BaseGeometry
from torch import Tensor

from svgpcr.annotations.bulk import collector_paused
from svgpcr.annotations.layers import layer_document, layer_json
from svgpcr.annotations.raster import rasterize
from svgpcr.annotations.vectorize.trace import Traced, trace
from svgpcr.grid import Box, Grid
from svgpcr.maps.overlay import tinted
from svgpcr.slides.pixels import readers, thumbnail
from svgpcr.slides.slide import Header, Pixels, Slide
from svgpcr.slides.tissue import TissueMask

UNCLASSIFIED = 255
LABELS_PER_CELL = 2
"""Each way. Probabilities are interpolated, so borders run between the cells' centres."""
OVERLAY_PX = 1536
DOUBT_BANDS = {"somewhat uncertain": (0.5, "#fdae61"), "very uncertain": (0.8, "#d7191c")}
"""The least uncertainty of each band, and its colour."""


@dataclass(frozen=True, eq=False)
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

    @property
    def header(self) -> Header:
        return self.slide.header

    @property
    def mpp(self) -> float:
        return self.header.mpp

    @property
    def extent(self) -> BaseGeometry:
        return shapely.box(*self.header.bounds) if self.region is None else self.region

    @property
    def grid(self) -> Grid:
        """That of `labels`."""
        return replace(self.cell_grid, cell_px=self.cell_grid.cell_px / LABELS_PER_CELL)

    @cached_property
    def labels(self) -> NDArray[np.uint8]:
        """(row, column): 0 for no tissue, i + 1 for `classes[i]`, or `UNCLASSIFIED`."""
        labels = sparse_zeros(self._cells.scaled(LABELS_PER_CELL).shape)
        for block, found in zip(self.blocks, readers().map(self._labels, self.blocks), strict=True):
            labels[_of(block.scaled(LABELS_PER_CELL))] = found
        return labels

    @cached_property
    def traced(self) -> Traced:
        return trace(self.labels, self.grid, clip=self.extent)

    @property
    def polygons(self) -> dict[str, list[Polygon]]:
        """In base pixels, for every class. Unclassified tissue has none."""
        found = self.traced.polygons
        return {name: found.get(label, []) for label, name in enumerate(self.classes, start=1)}

    @property
    def areas_mm2(self) -> dict[str, float]:
        return {name: self._mm2(polygons) for name, polygons in self.polygons.items()}

    @property
    def unclassified_mm2(self) -> float:
        return self._mm2(self.traced.polygons.get(UNCLASSIFIED, []))

    @property
    def remarks(self) -> list[str]:
        """What someone who reads the map or its areas should know."""
        name, strange_mm2 = self.header.name, self.unclassified_mm2
        classified_mm2 = sum(self.areas_mm2.values())
        remarks = []
        if not classified_mm2 + strange_mm2:
            remarks.append(f"No tissue in colour was found on {name}, so its map is empty.")
        if strange_mm2 > 0.01 * classified_mm2:
            remarks.append(
                f"{strange_mm2:.3g} mm² of {name} is unlike any tissue that was drawn. "
                "It is unclassified, and left out of the areas."
            )
        if self.traced.coarsened:
            remarks.append(
                f"The map of {name} is too intricate for a viewer, so its polygons were coarsened. "
                "Map a smaller region for finer ones."
            )
        return remarks

    @cached_property
    def overlay(self) -> Pixels:
        pixels, grid = thumbnail(self.slide, self.extent.bounds, OVERLAY_PX)
        centres = grid.to_base(np.arange(max(pixels.shape))[:, None] + np.array([0.5, 0.5]))
        last = np.array(self.labels.shape[::-1]) - 1
        columns, rows = self.grid.to_cells(centres).clip(0, last).astype(int).T
        labels = self.labels[np.ix_(rows[: pixels.shape[0]], columns[: pixels.shape[1]])]
        return tinted(pixels, labels, [self.colors[name] for name in self.classes])

    def uncertainty(self) -> NDArray[np.uint8]:
        """(row, column) on `cell_grid`: entropy, from 0 for sure to 255 for even odds.

        Unfamiliar tissue is 255, whatever its probabilities.
        """
        shares = np.arange(256) / 255
        terms = -255 * shares * np.log(np.maximum(shares, 1e-9)) / np.log(len(self.classes))
        doubt = sparse_zeros(self._cells.shape)
        for cells in map(_of, self.blocks):
            entropy = terms[self.probabilities[cells]].sum(axis=2).round().clip(0, 255)
            doubt[cells] = np.where(self.novel[cells], 255, entropy)
        return doubt

    def as_annotator(self, name: str, reliability: NDArray[np.float64]) -> "TissueMap":
        """What a person with this `reliability` (said, true) would draw."""
        said = sparse_zeros(self.probabilities.shape)
        for cells in map(_of, self.blocks):
            said[cells] = as_bytes(
                torch.from_numpy(self.probabilities[cells] @ reliability.T / 255)
            )
        return replace(self, probabilities=said, annotator=name)

    @collector_paused()
    def document(self) -> dict[str, Any]:
        """The map as a DSA annotation layer."""
        return dict(orjson.loads(self.document_json()))

    def document_json(self) -> bytes:
        name = f"SVGPCR as {self.annotator}" if self.annotator else "SVGPCR tissue map"
        attributes = {
            **self._attributes("tissue"),
            "areas_mm2": self.areas_mm2,
            "unclassified_mm2": self.unclassified_mm2,
        }
        return layer_json(name, self.polygons, self.colors, attributes)

    def uncertainty_document(self) -> dict[str, Any]:
        limits = [255 * least for least, _ in DOUBT_BANDS.values()]
        bands = np.digitize(np.arange(256), limits).astype(np.uint8)[self.uncertainty()]
        found = trace(bands, self.cell_grid, clip=self.extent).polygons
        polygons = {name: found.get(band, []) for band, name in enumerate(DOUBT_BANDS, start=1)}
        colors = {name: color for name, (_, color) in DOUBT_BANDS.items()}
        return layer_document(
            "SVGPCR uncertainty", polygons, colors, self._attributes("uncertainty")
        )

    @property
    def _cells(self) -> Box:
        return Box(0, 0, self.probabilities.shape[1], self.probabilities.shape[0])

    def _attributes(self, kind: str) -> dict[str, Any]:
        region = None if self.region is None else shapely.to_wkt(self.region.normalize(), 1)
        return {"kind": kind, "model": self.model_hash, "region": region, "as": self.annotator}

    def _mm2(self, polygons: list[Polygon]) -> float:
        return round(float(np.sum(shapely.area(polygons))) * (self.mpp / 1000) ** 2, 8)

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
        labels *= self.tissue.on(self.grid, fine)
        if self.region is not None:
            labels *= rasterize([self.region.buffer(self.grid.cell_px)], self.grid, fine)
        return labels


def as_bytes(probabilities: Tensor) -> Tensor:
    """(..., class) from 0 to 1, as bytes that sum to exactly 255 wherever those summed to 1."""
    # Classes first, since a GPU is slow to accumulate along a short last axis.
    totals = (255 * probabilities.movedim(-1, 0).cumsum(dim=0)).round()
    return totals.diff(dim=0, prepend=torch.zeros_like(totals[:1])).movedim(0, -1).byte()


def sparse_zeros(shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Zeros in a temporary file, so that a map of any size needs little memory."""
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, np.uint8, "w+", shape=shape))


def _of(cells: Box) -> tuple[slice, slice]:
    return cells.within(Box(0, 0, 0, 0))
