"""All of a model but its tensors."""

from collections.abc import Mapping
from dataclasses import dataclass

from svgpcr.features.spec import FeatureSpec
from svgpcr.trained.baseline import Baseline
from svgpcr.trained.corrected import CorrectedArea
from svgpcr.trained.record import CrowdRecord


@dataclass(frozen=True)
class TrainedOn:
    """How much a model was trained on. It names nobody, so a published model keeps it."""

    slides: int
    annotators: int
    experts: int
    area_mm2: tuple[float, ...]
    """(class,): what was drawn, summed over annotators."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Description:
    classes: tuple[str, ...]
    colors: Mapping[str, str]
    method: str
    features: FeatureSpec
    class_weights: tuple[float, ...]
    """A map multiplies the classifier's probabilities by these, and scales them to sum to 1."""
    crowd: CrowdRecord | None = None
    """All that is about people or slides. A published model has none. It lacks the classes that
    corrections added, which come last."""
    published_totals: TrainedOn | None = None
    """What a published model keeps of its crowd."""
    baseline: Baseline | None = None
    """None for a model of format 1, which cannot judge a slide."""
    corrections: tuple[CorrectedArea, ...] = ()
    """What its maps follow exactly. A published model has none."""
    training_key: str = ""
    """Stands for the drawings and settings that the model was trained on."""

    @property
    def trained_on(self) -> TrainedOn | None:
        """None for a model that was published in format 1."""
        if self.crowd is None:
            return self.published_totals
        work = self.crowd.work
        return TrainedOn(
            slides=len({each.slide for each in work}),
            annotators=len(self.crowd.annotators),
            experts=len(self.crowd.experts),
            area_mm2=tuple(map(sum, zip(*(each.area_mm2 for each in work), strict=True))),
        )
