"""All that a model file holds about people and slides.

This is part of the model file's format, which every later release must open: a field may be added,
with a default, but none may be renamed, dropped or given another meaning. It holds measurements
only, so that a later release can draw better conclusions from an old file.
"""

from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0, le=1e15)]
Count = Annotated[int, Field(ge=0, le=10**15)]
Base64 = Annotated[str, Field(pattern=r"^[A-Za-z0-9+/]+={0,2}$")]
Reliabilities = tuple[tuple[tuple[Share, ...], ...], ...]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Work(Frozen):
    """What one annotator drew on one slide."""

    slide: str
    annotator: Count
    """A place in `CrowdRecord.annotators`, as every annotator below is."""
    area_mm2: tuple[Amount, ...]
    """(class,)."""
    outlines: tuple[Count, ...]
    """(class,): the number of separate polygons."""
    regions: Count = 1
    """The number of separate places, whatever their classes. Format 1 did not count them."""
    patient: str | None = None
    """The slide's, if the study named one."""


class Pair(NamedTuple):
    """Two annotators who labelled the same cells. Stored as a list, for there may be thousands."""

    first: Count
    second: Count
    cells: Annotated[int, Field(ge=1, le=10**15)]
    """How many sampled cells both labelled."""
    same: Share
    """The share of that tissue to which they gave one class."""
    by_chance: Share
    """The share expected if each had scattered their classes at random, for Cohen's kappa."""


class Example(Frozen):
    """A piece of tissue, with pictures of labels to lay over it.

    These are palette PNGs of the whole piece, in which 0 is clear and i + 1 is class i.
    """

    slide: str
    bounds: tuple[float, float, float, float]
    """Left, top, right and bottom in base pixels."""
    width_um: Amount
    tissue_jpeg: Base64
    consensus_png: Base64
    drawn_png: dict[Count, Base64]
    """By annotator."""


class CrowdRecord(Frozen):
    """Who drew what, and how reliably. A cell is one item of the training sample."""

    classes: tuple[str, ...] = Field(min_length=2)
    annotators: tuple[str, ...] = Field(min_length=1)
    experts: tuple[str, ...]
    mix: tuple[Share, ...]
    """(true,): each class's share of the annotated tissue, as inferred."""
    reliability: Reliabilities
    """(annotator, said, true): how often a person says one class where the truth is another."""
    low: Reliabilities
    high: Reliabilities
    """The ends of each reliability's 95% interval."""
    cells: tuple[tuple[tuple[Amount, ...], ...], ...]
    """(annotator, said, true): the expected count of cells, weighted to undo the sampling."""
    regions: tuple[tuple[Count, ...], ...]
    """(annotator, true): the independent regions in which a person met that class."""
    shared: tuple[Share, ...]
    """(annotator,): the share of a person's cells that somebody else labelled too."""
    pairs: tuple[Pair, ...]
    work: tuple[Work, ...]
    curve: tuple[float, ...]
    """The training objective, at even steps."""
    warnings: tuple[str, ...]
    """From reading the study. They may name any person, slide or file."""
    examples: tuple[Example, ...]

    # A model of format 1 has none of the rest.
    study: str = ""
    trained_on: date | None = None
    used_share: Share | None = None
    """The share of the drawn area that training read."""
    fills: tuple[bool, ...] = ()
    """(annotator,): whether a person labels all the tissue in her regions."""
    purity_low: Reliabilities = ()
    purity_high: Reliabilities = ()
    """The ends of the 95% interval of each true class's share in what was drawn as one class."""
    correlation: tuple[Share, ...] = ()
    """(annotator,): how far she errs together with others who give a cell the same label."""
    odds: tuple[Share, ...] = ()
    """(true,): the classes' shares in what the classifier learnt from, if they are not `mix`."""

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        people, classes = len(self.annotators), len(self.classes)
        matrices = [self.reliability, self.low, self.high, self.cells]
        matrices += filter(None, (self.purity_low, self.purity_high))
        by_class = [row for work in self.work for row in (work.area_mm2, work.outlines)]
        if not (
            _has_shape(matrices, (len(matrices), people, classes, classes))
            and _has_shape(self.mix, (classes,))
            and _has_shape(self.regions, (people, classes))
            and _has_shape(self.shared, (people,))
            and {len(self.fills), len(self.correlation)} <= {0, people}
            and len(self.odds) in (0, classes)
            and _has_shape(by_class, (len(by_class), classes))
        ):
            raise ValueError(f"its tables are not for {people} annotators and {classes} classes")
        mentioned = {work.annotator for work in self.work}.union(
            *((pair.first, pair.second) for pair in self.pairs),
            *(example.drawn_png for example in self.examples),
        )
        if max(mentioned, default=0) >= people or not set(self.experts) <= set(self.annotators):
            raise ValueError("it mentions someone who is not among its annotators")
        if len(set(self.annotators)) < people:
            raise ValueError("two of its annotators have one name")
        return self


def _has_shape(nested: Sequence[Any], shape: Sequence[int]) -> bool:
    return len(nested) == shape[0] and (
        len(shape) == 1 or all(_has_shape(inner, shape[1:]) for inner in nested)
    )
