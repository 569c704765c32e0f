"""What a model is, as facts and as a paragraph for a paper. No person or slide is named."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from svgpcr.display import notebook_html, significant
from svgpcr.features.spec import CELL_PX
from svgpcr.trained.model import TissueModel

PAPER = "López-Pérez et al., Scientific Reports 11, 2021"
STAINS = {"reinhard": "Reinhard's method", "macenko": "Macenko's method"}


@dataclass(frozen=True)
class Training:
    slides: int
    annotators: int
    experts: int
    area_mm2: Mapping[str, float]
    """By class. Tissue that two people drew counts twice."""

    def __str__(self) -> str:
        experts = f" ({self.experts} named as expert)" if self.experts else ""
        return (
            f"{significant(sum(self.area_mm2.values()))} mm² of drawings by "
            f"{_counted(self.annotators, 'annotator')}{experts} on {_counted(self.slides, 'slide')}"
        )


@dataclass(frozen=True, repr=False)
class Description:
    hash: str
    version: str
    """Of the svgpcr that wrote the model."""
    published: bool
    classes: Sequence[str]
    colors: Mapping[str, str]
    method: str
    recipe: str
    mpp: float
    backbones: Sequence[str]
    engine: str
    stain: str
    trained_on: Training | None
    """None where a published model's file does not say."""

    def __repr__(self) -> str:
        return f"<Description of the model {self.hash}>"

    def __str__(self) -> str:
        facts = "\n".join(f"{name + ':':<12}{value}" for name, value in self._facts().items())
        return f"{facts}\n\n{textwrap.fill(self.methods, 100, break_on_hyphens=False)}"

    def _repr_html_(self) -> str:
        return notebook_html("", list(self._facts().items()), [self.methods])

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"methods": self.methods}

    @property
    def methods(self) -> str:
        """A paragraph for a paper's methods."""
        stain = f", normalised for stain by {STAINS[self.stain]}," if self.stain in STAINS else ""
        networks = "networks" if self.backbones[1:] else "network"
        learning = (
            f"a Gaussian process classifier that is learnt together with each annotator's "
            f"reliability for each class, based on SVGPCR ({PAPER})"
            if self.method == "svgpcr"
            else f"the method {self.method}, as svgpcr implements it"
        )
        training = f" It was trained on {self.trained_on}." if self.trained_on else ""
        return (
            f"Tissue was classified as {_joined(self.classes, 'or')} with svgpcr {self.version} "
            f"(model {self.hash}, recipe {self.recipe}). Slides were read at {self.mpp:.3g} µm per "
            f"pixel{stain} and described by features from the pretrained {networks} "
            f"{_joined(self.backbones, 'and')}, without fine-tuning. The features were classified "
            f"by {learning}.{training} Tissue unlike any in the training set was left "
            "unclassified, and is in no class's area."
        )

    def _facts(self) -> dict[str, str]:
        areas = self.trained_on.area_mm2 if self.trained_on else {}
        drawn = (f"{name} ({significant(area)} mm² drawn)" for name, area in areas.items())
        return {
            "Model": self.hash,
            "Written by": f"svgpcr {self.version}",
            "Published": "yes" if self.published else "no; the file names people and slides",
            "Classes": ", ".join(drawn if areas else self.classes),
            "Scale": f"{self.mpp:.3g} µm a pixel, {CELL_PX * self.mpp:.3g} µm a cell",
            "Backbone": f"{', '.join(self.backbones)} ({self.engine} engine)",
            "Recipe": self.recipe,
            "Stain": self.stain,
            "Method": self.method,
            "Trained on": str(self.trained_on or "not recorded in this file"),
        }


def describe(model: TissueModel) -> Description:
    features, counts = model.features, model.trained_on
    training = None
    if counts:
        areas = dict.fromkeys(model.classes, 0.0)  # The crowd drew none of an added class.
        areas.update(zip(model.classes, counts.area_mm2, strict=False))
        training = Training(counts.slides, counts.annotators, counts.experts, areas)
    return Description(
        hash=model.hash,
        version=model.written_by,
        published=model.crowd is None,
        classes=model.classes,
        colors={name: model.colors[name] for name in model.classes},
        method=model.method,
        recipe=features.recipe,
        mpp=features.mpp,
        backbones=[backbone.name for backbone in features.backbones],
        engine=features.engine,
        stain=features.stain,
        trained_on=training,
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _joined(names: Sequence[str], word: str) -> str:
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
