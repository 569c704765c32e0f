"""Every option and its default, declared once. The command line and DSA's panels derive from it.

This module imports nothing heavy, so that listing the options is quick.
"""

import math
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from svgpcr import model
from svgpcr.errors import OptionError

Value = TypeVar("Value")

METHODS = tuple(model.METHODS)
MPP_RANGE = (0.05, 20.0)
"""Pixel sizes, in µm, that a slide of tissue can have. 72 dpi would be 353."""


@dataclass(frozen=True)
class Described:
    """How an option is shown to people, and the values that it may take."""

    label: str
    help: str
    choices: tuple[str, ...] = ()
    within: tuple[float, float] = (-math.inf, math.inf)
    flag: str = ""
    """The command-line name, where it is not the field's."""


def option(default: Value, label: str, help: str, **rules: Any) -> Value:
    return field(default=default, metadata={"described": Described(label, help, **rules)})


@dataclass(frozen=True)
class Options:
    """A group of options, which refuses a value outside its declared choices or range."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            described, value = declared.metadata["described"], getattr(self, declared.name)
            low, high = described.within
            for one in value if isinstance(value, tuple) else (value,):
                if described.choices and one not in described.choices:
                    allowed = ", ".join(described.choices)
                    raise OptionError(f"{declared.name} cannot be {one!r}; choose from {allowed}.")
                if isinstance(one, int | float) and not low <= one <= high:
                    raise OptionError(f"{declared.name} must be from {low} to {high}, not {one}.")


@dataclass(frozen=True)
class SlideOptions(Options):
    """What settles a slide's scale and frame, as it is opened."""

    mpp: float | None = option(
        None,
        "Pixel size (µm)",
        "Micrometres per pixel, for slides whose header has no pixel size.",
        within=MPP_RANGE,
    )
    force_mpp: float | None = option(
        None,
        "Forced pixel size (µm)",
        "Micrometres per pixel for every slide, whatever its header says.",
        within=MPP_RANGE,
    )
    frame: int | None = option(
        None, "Frame", "Which frame of a multi-frame slide to read, from 0.", within=(0, math.inf)
    )


@dataclass(frozen=True)
class RunOptions(Options):
    """Where and how a network is run."""

    device: str = option(
        "auto", "Device", "Where to compute; auto takes a GPU.", choices=("auto", "cpu", "cuda")
    )
    precision: str = option(
        "auto",
        "Precision",
        "The network's arithmetic; auto takes the fastest that the hardware has.",
        choices=("auto", "float32", "bfloat16", "float16", "int8"),
    )
    weights: str | None = option(
        None,
        "Weights folder",
        "In place of the hub: a folder with one network's files, or with a folder for each.",
    )
    block: int | None = option(
        None,
        "Block size",
        "The side of the blocks mapped at a time, in model pixels. It bounds memory, and is 2560 "
        "on a CPU and 4096 on a GPU unless given.",
        within=(64, 16384),
    )


@dataclass(frozen=True)
class TrainOptions(Options):
    """What is learnt, and from which features."""

    recipe: str = option(
        "fine",
        "Recipe",
        "fine labels cells of 4 µm; fast does too, sooner and a little less well; "
        "paper labels 224 px patches with VGG16.",
        choices=("fine", "fast", "paper"),
    )
    method: str = option("svgpcr", "Method", "The way to learn from the votes.", choices=METHODS)
    experts: tuple[str, ...] = option(
        (), "Experts", "An annotator whose drawings are taken as right.", flag="expert"
    )
    seed: int = option(0, "Seed", "Fixes every random choice.", within=(0, 2**31 - 1))
    engine: str = option(
        "shared",
        "Engine",
        "shared runs a network once over the tissue; windows runs it on every 224 px window.",
        choices=("shared", "windows"),
    )
    backbone: str | None = option(
        None,
        "Backbone",
        "A timm or transformers model on the Hugging Face hub, in place of the recipe's networks.",
    )
    stain: str = option(
        "reinhard",
        "Stain normalisation",
        "Evens out staining between slides.",
        choices=("reinhard", "macenko", "none"),
    )


@dataclass(frozen=True)
class PredictOptions(Options):
    """How a slide is mapped, and which maps are kept."""

    overlap: float = option(
        0.95,
        "Window overlap",
        "The least overlap of neighbouring 224 px windows. It sets the largest grid step.",
        within=(0.0, 0.99),
    )
    as_annotator: str | None = option(
        None, "As annotator", "Predict what this person would draw, habits included."
    )
    probabilities: bool = option(False, "Probability maps", "Also map each class's probability.")
    uncertainty: bool = option(False, "Uncertainty map", "Also map where the model is unsure.")


@dataclass(frozen=True)
class EvaluateOptions(Options):
    """Which methods are compared, against whom."""

    truth: str | None = option(
        None,
        "Truth",
        "The annotator to score against. Without one, each person's held-out labels are predicted.",
    )
    methods: tuple[str, ...] = option(
        METHODS, "Methods", "The methods to compare, separated by commas.", choices=METHODS
    )
    folds: int = option(2, "Folds", "How many parts are held out in turn.", within=(2, 20))


@dataclass(frozen=True)
class MeasureOptions(Options):
    """What is measured on each map."""

    within: str | None = option(
        None,
        "Within",
        "Measure only inside a drawn class, a GeoJSON file, or a folder of one for each slide.",
    )
    ratios: tuple[str, ...] = option(
        (),
        "Ratios",
        "A further column, as NAME=A/B+C: the area of class A over that of B and C together.",
        flag="ratio",
    )


@dataclass(frozen=True)
class SuggestOptions(Options):
    """How much work is suggested."""

    reviews: int = option(
        50, "Places to review", "The length of the review queue.", within=(1, 5000)
    )
    regions: int = option(
        3, "Regions a person", "How many new regions each annotator gets.", within=(0, 1000)
    )
    region_um: float = option(
        200.0, "Region size (µm)", "The side of a suggested region.", within=(32, 5000)
    )
