"""A slide made ready for a network: at its scale, with its tissue found and its stain measured."""

import io
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from svgpcr.cache import Cache, cache_key
from svgpcr.grid import Box, Grid
from svgpcr.slides.glass import Glass
from svgpcr.slides.pixels import ScaledSlide
from svgpcr.slides.slide import Slide
from svgpcr.slides.stain import STAIN_MPP, StainSample, sample_stain
from svgpcr.slides.tissue import TissueMask
from svgpcr.slides.tissue_finder import FINDERS


@dataclass(frozen=True)
class Inspection:
    """What is measured once for a whole slide, whichever region is asked for."""

    tissue: TissueMask
    stain: StainSample
    """Taken after the cast is corrected."""
    glass: Glass

    def to_bytes(self) -> bytes:
        packed, tissue, glass = io.BytesIO(), self.tissue, self.glass
        numbers = [tissue.grid.cell_px, tissue.ink_px, self.stain.area_mm2, glass.grain]
        np.savez_compressed(packed, tissue.cover, self.stain.pixels, numbers, glass.color)
        return packed.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Inspection":
        cover, pixels, numbers, color = np.load(io.BytesIO(content)).values()
        cell_px, ink_px, area_mm2, grain = numbers.tolist()
        return cls(
            TissueMask(Grid(cell_px), cover, ink_px),
            StainSample(pixels, area_mm2),
            Glass(tuple(color.tolist()), grain),
        )


def inspect(slide: Slide, finder: str = "glass") -> Inspection:
    mpp = slide.header.mpp
    tissue, glass = FINDERS[finder](slide)
    scaled = ScaledSlide(slide, STAIN_MPP / mpp, glass.balance)
    area_mm2 = tissue.area_px * (mpp / 1000) ** 2
    return Inspection(tissue, sample_stain(scaled, tissue, area_mm2), glass)


def cached_inspection(slide: Slide, cache: Cache, finder: str = "glass") -> Inspection:
    header = slide.header
    key = cache_key("inspection", slide.fingerprint, header.mpp, header.frame, finder)
    if stored := cache.get(key):
        return Inspection.from_bytes(stored)
    inspection = inspect(slide, finder)
    cache.put(key, inspection.to_bytes())
    return inspection


@dataclass(frozen=True)
class PreparedSlide:
    """Positions here are in model pixels, those of `scaled`."""

    scaled: ScaledSlide
    tissue: TissueMask
    device: torch.device
    key: str
    """Stands for everything that these pixels depend on."""

    def pixels(self, box: Box) -> Tensor:
        """(row, column, RGB) as bytes on the device."""
        return torch.from_numpy(self.scaled.read(box)).to(self.device)

    def grid(self, step_px: int, left_px: int = 0, top_px: int = 0) -> Grid:
        """The grid, over base pixels, of cells of `step_px` model pixels."""
        scale = self.scaled.grid.cell_px
        return Grid(step_px * scale, left_px * scale, top_px * scale)

    def has_tissue(self, grid: Grid, cells: Box) -> NDArray[np.bool_]:
        """Which of `cells` hold tissue. Those past the slide's edge hold none."""
        inside = cells & grid.covering(self.scaled.grid.bounds(self.scaled.box))
        found = np.zeros(cells.shape, bool)
        if not inside.is_empty:
            found[inside.within(cells)] = self.tissue.on(grid, inside)
        return found

    def expect(self, boxes: Iterable[Box]) -> None:
        """Starts decoding `boxes`, and forgets all other pixels."""
        boxes = list(boxes)
        self.scaled.keep_only(boxes)
        self.scaled.read_ahead(boxes)
