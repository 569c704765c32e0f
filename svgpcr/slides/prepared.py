"""A slide made ready for a network: at its scale, with its tissue found and its stain measured."""

import io
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from svgpcr.grid import Box, Grid
from svgpcr.slides.pixels import ScaledSlide
from svgpcr.slides.slide import Slide
from svgpcr.slides.stain import STAIN_MPP, StainSample, sample_stain
from svgpcr.slides.tissue import MASK_MPP, TissueMask, find_tissue


@dataclass(frozen=True)
class Inspection:
    """What is measured once for a whole slide, whichever region is asked for."""

    tissue: TissueMask
    stain: StainSample

    def to_bytes(self) -> bytes:
        packed = io.BytesIO()
        numbers = [self.tissue.grid.cell_px, self.stain.area_mm2]
        np.savez_compressed(packed, self.tissue.cover, self.stain.pixels, numbers)
        return packed.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Inspection":
        cover, pixels, (cell_px, area_mm2) = np.load(io.BytesIO(content)).values()
        return cls(TissueMask(Grid(float(cell_px)), cover), StainSample(pixels, float(area_mm2)))


def inspect(slide: Slide) -> Inspection:
    mpp = slide.header.mpp
    tissue = find_tissue(ScaledSlide(slide, MASK_MPP / mpp))
    area_mm2 = tissue.area_px * (mpp / 1000) ** 2
    return Inspection(tissue, sample_stain(ScaledSlide(slide, STAIN_MPP / mpp), tissue, area_mm2))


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
