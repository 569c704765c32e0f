"""The recipes, and the full description of features that a model keeps."""

from dataclasses import dataclass

from svgpcr.options import TrainOptions
from svgpcr.slides.stain import LabStatistics

CELL_PX = 8
"""The side of a cell, in model pixels."""
WINDOW_PX = 224
COLOR = "color"
"""Not a layer of a network, but the logarithm of RGB. It is every engine's first 3 features."""
NEAR_CELLS, CONTEXT_CELLS = 3, 15
"""The usual windows: one for a cell's own texture, and one for the structure that it lies in."""

VGG16 = "timm/vgg16.tv_in1k"
RESNET18 = "timm/resnet18.tv_in1k"
DINO_VIT_SMALL = "timm/vit_small_patch16_224.dino"
RESNET_LAYERS = "stem", "layer1", "layer2", "layer3"


@dataclass(frozen=True)
class Layer:
    """One of a backbone's outputs."""

    name: str
    width: int
    """Its channels."""
    stride_px: int
    """The step of its values, in the backbone's input pixels."""


@dataclass(frozen=True)
class Pooling:
    """Some of a backbone's layers, averaged over the tissue in a square of cells."""

    layers: tuple[str, ...]
    window_cells: int


@dataclass(frozen=True)
class BackboneChoice:
    """What a recipe takes from one network."""

    name: str
    poolings: tuple[Pooling, ...]
    downsample: int = 1
    """The side of the network's input pixels, in model pixels."""


@dataclass(frozen=True, kw_only=True)
class BackboneSpec(BackboneChoice):
    """A choice, with all else that its features depend on. Lengths are in its input pixels."""

    weights_hash: str
    layers: tuple[Layer, ...] = ()
    square_root: bool = False
    halo_px: int = 0
    """How much of the image around a tile the network is shown."""
    anchored_tile_px: int | None = None
    """The largest side of its tiles, if they are fixed to the slide."""

    def layer(self, name: str) -> Layer:
        return {each.name: each for each in (Layer(COLOR, 3, 1), *self.layers)}[name]


@dataclass(frozen=True)
class Recipe:
    mpp: float | None
    """The model's scale; None for that of the training slides."""
    backbones: tuple[BackboneChoice, ...]
    square_root: bool = True
    """Whether to take the root of activations that cannot be negative, which are long-tailed."""
    label_cells: int = 1
    """A cell is labelled by the class that covers half of a square this many cells wide."""
    sample_step_cells: int = 2
    """Training takes one cell from each square this many cells wide."""
    block_cells: int = 64
    """The side of the blocks in which training reads and caches."""
    turned_views: tuple[int, ...] = (5, 1, 3, 6, 2, 4)
    """One block is also described in each of these views, to learn what orientation changes."""


def usual_poolings(*layers: str) -> tuple[Pooling, Pooling]:
    """All of `layers` over a cell's neighbours, and the last of them over its context too."""
    return Pooling(layers, NEAR_CELLS), Pooling(layers[-1:], CONTEXT_CELLS)


RECIPES = {
    # The ResNet gives texture, and the transformer gives the shapes of glands.
    "fine": Recipe(
        mpp=0.5,
        backbones=(
            BackboneChoice(RESNET18, usual_poolings(*RESNET_LAYERS)),
            BackboneChoice(DINO_VIT_SMALL, usual_poolings("block9"), downsample=2),
        ),
    ),
    "fast": Recipe(
        mpp=0.7,
        backbones=(BackboneChoice(RESNET18, usual_poolings(*RESNET_LAYERS)),),
    ),
    # A 224 px patch holds 7 by 7 outputs of the last pool, whose centres span 25 cells.
    # A step of 17 cells is the paper's 40% overlap.
    "paper": Recipe(
        mpp=None,
        backbones=(BackboneChoice(VGG16, (Pooling(("pool5",), 25),)),),
        square_root=False,
        label_cells=27,
        sample_step_cells=17,
        block_cells=136,
        turned_views=(),
    ),
}


@dataclass(frozen=True)
class FeatureSpec:
    """All that a feature depends on. A model keeps its own, whatever the recipes become."""

    recipe: str
    engine: str
    mpp: float
    backbones: tuple[BackboneSpec, ...]
    """The windows engine has one, of which it uses only the name and the weights."""
    stain: str
    stain_reference: LabStatistics
    tissue_finder: str = "glass"
    """How tissue is told from glass, which decides the cells that a window averages.

    "glass" goes by each slide's own glass; "inked" also keeps what looks like pen ink; "fixed" is
    the finder of format 1.
    """
    keeps_lumina: bool = False
    """Whether all that the tissue encloses counts as tissue, however large."""

    def __post_init__(self) -> None:
        # Checks the choices.
        TrainOptions(recipe=self.recipe, engine=self.engine, stain=self.stain)

    @property
    def widths(self) -> list[int] | None:
        """The features that each pooled layer gives, in order; None for the windows engine."""
        if self.engine == "windows":
            return None
        return [
            backbone.layer(name).width
            for backbone in self.backbones
            for pooling in backbone.poolings
            for name in pooling.layers
        ]

    def step_px(self, overlap: float) -> int:
        """The step of the prediction grid at which windows overlap by at least `overlap`."""
        largest = max(1, int(WINDOW_PX * (1 - overlap) + 1e-9))
        if self.engine == "windows":
            return largest
        return min(CELL_PX, 1 << largest.bit_length() - 1)

    @property
    def reach_px(self) -> int:
        """How far beyond a cell, in model pixels, the image is sure to shape its features.

        Nothing further does, except the rest of its tile where tiles are anchored.
        """
        if self.engine == "windows":
            return WINDOW_PX // 2
        return max(
            backbone.halo_px * backbone.downsample + pooling.window_cells // 2 * CELL_PX
            for backbone in self.backbones
            for pooling in backbone.poolings
        )
