"""The two recipes, and the full description of features that a model file keeps."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from svgpcr.options import MPP_RANGE, TrainOptions
from svgpcr.slides.stain import LabStatistics

CELL_PX = 8
"""The side of a cell, in model pixels: the stride of VGG16's fourth stage."""
STAGES = ((2, 64), (2, 128), (3, 256), (3, 512), (3, 512))
"""VGG16's convolutions and channels."""
WINDOW_PX = 224
COLOR = "color"
"""Not a layer of the network, but the logarithm of RGB. It is every engine's first 3 features."""


@dataclass(frozen=True)
class Geometry:
    """Where one of VGG16's layers looks. The fifth stage is dilated, to keep a step of one cell."""

    name: str
    channels: int
    stride_px: int
    """The step of its output, in input pixels."""
    dilation: int
    margin_px: int
    """How much of the input it uses up on each side."""


def vgg_geometry() -> Iterator[Geometry]:
    stride_px = 1
    for stage, (count, channels) in enumerate(STAGES, start=1):
        dilation = 2 if stage == 5 else 1
        for number in range(1, count + 1):
            yield Geometry(
                f"conv{stage}_{number}", channels, stride_px, dilation, dilation * stride_px
            )
        margin_px = CELL_PX if stride_px == CELL_PX else 0
        stride_px = min(2 * stride_px, CELL_PX)
        yield Geometry(f"pool{stage}", channels, stride_px, dilation, margin_px)


def halo_px(layer: str) -> int:
    """How far beyond a cell the pixels lie that `layer` needs for it."""
    if layer == COLOR:
        return 0
    names, margins = zip(*((each.name, each.margin_px) for each in vgg_geometry()), strict=True)
    return int(sum(margins[: names.index(layer) + 1]))


@dataclass(frozen=True)
class Pooling:
    """Some of VGG16's layers, averaged over the tissue in a square of cells."""

    layers: tuple[str, ...]
    window_cells: Annotated[int, Field(ge=1, le=255)]

    @property
    def widths(self) -> list[int]:
        """The channels of each layer."""
        channels = {COLOR: 3} | {layer.name: layer.channels for layer in vgg_geometry()}
        return [channels[name] for name in self.layers]


@dataclass(frozen=True)
class Recipe:
    mpp: float | None
    """The model's scale; None for that of the training slides."""
    poolings: tuple[Pooling, ...]
    square_root: bool
    label_cells: int
    """A cell is labelled by the class that covers half of a square this many cells wide."""
    sample_step_cells: int
    """Training takes one cell from each square this many cells wide."""
    block_cells: int
    """The side of the blocks in which training reads and caches."""


RECIPES = {
    "fine": Recipe(
        mpp=0.5,
        poolings=(
            Pooling((COLOR, "conv2_2", "conv3_3", "conv4_3"), 3),
            Pooling(("conv4_3",), 15),
        ),
        square_root=True,
        label_cells=1,
        sample_step_cells=2,
        block_cells=64,
    ),
    # A 224 px patch holds 7 by 7 outputs of the last pool, whose centres span 25 cells.
    # A step of 17 cells is the paper's 40% overlap.
    "paper": Recipe(
        mpp=None,
        poolings=(Pooling((COLOR, "pool5"), 25),),
        square_root=False,
        label_cells=27,
        sample_step_cells=17,
        block_cells=136,
    ),
}


@dataclass(frozen=True)
class FeatureSpec:
    """All that a feature depends on. A model keeps its own, whatever the recipes become."""

    recipe: str
    engine: str
    backbone: str
    weights_hash: str
    mpp: Annotated[float, Field(ge=MPP_RANGE[0], le=MPP_RANGE[1])]
    poolings: tuple[Pooling, ...]
    square_root: bool
    stain: str
    stain_reference: LabStatistics

    def __post_init__(self) -> None:
        TrainOptions(
            recipe=self.recipe, engine=self.engine, stain=self.stain
        )  # Checks the choices.

    @property
    def layers(self) -> set[str]:
        return {layer for pooling in self.poolings for layer in pooling.layers}

    @property
    def width(self) -> int | None:
        """The number of features; None where only the backbone can tell."""
        shared = sum(sum(pooling.widths) for pooling in self.poolings)
        return shared if self.engine == "shared" else None

    def step_px(self, overlap: float) -> int:
        """The step of the prediction grid at which windows overlap by at least `overlap`."""
        largest = max(1, int(WINDOW_PX * (1 - overlap) + 1e-9))
        if self.engine == "windows":
            return largest
        return min(CELL_PX, 1 << largest.bit_length() - 1)

    @property
    def reach_px(self) -> int:
        """How far beyond a cell, in model pixels, the image can still shape its features."""
        if self.engine == "windows":
            return WINDOW_PX // 2
        return max(
            halo_px(layer) + pooling.window_cells // 2 * CELL_PX
            for pooling in self.poolings
            for layer in pooling.layers
        )
