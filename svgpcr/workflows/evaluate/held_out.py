"""What a method did on held-out drawings: its scores in all, by slide and by annotator."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from svgpcr.maps.dice import class_dice
from svgpcr.model.votes import Floats
from svgpcr.workflows.evaluate.metrics import (
    Cells,
    Estimate,
    Overlaps,
    cell_scores,
    joined,
    mean_known,
    over_people,
    pixel_scores,
    ratio,
)

IN_FULL = 0.9
"""A drawing that covers this much of a slide's tissue gives the slide's true shares."""


@dataclass(frozen=True)
class Comparison:
    """One person's held-out drawing of one slide, against one method's map."""

    slide: str
    patient: str | None
    annotator: str
    as_annotator: Overlaps
    """With the map as that person would draw it."""
    plain: Floats
    """(drawn, mapped): areas with the plain map. The last column is for no class."""
    coverage: float
    """The share of the slide's tissue that the drawing covers."""


@dataclass(frozen=True)
class SlideScore:
    """The plain map against one person's drawing of one slide. Arrays are (class,)."""

    slide: str
    patient: str | None
    annotator: str
    is_drawn_in_full: bool
    dice: Floats
    drawn_share: Floats
    mapped_share: Floats
    """Of the classified tissue, where that person drew."""


@dataclass(frozen=True)
class HeldOut:
    """Over all folds together."""

    cells: Cells
    comparisons: Sequence[Comparison]

    def scores(self, classes: Sequence[str]) -> dict[str, Estimate]:
        overlaps = joined([one.as_annotator for one in self.comparisons])
        return cell_scores(self.cells) | pixel_scores(overlaps, classes)

    def agreement(self) -> dict[str, Estimate]:
        """The plain map's Dice with each person. All count alike, however much they drew."""
        each = mean_known(np.array(list(self.by_annotator().values())))
        lowest = Estimate(float(np.nanmin(each)))
        return {"agreement": over_people(each), "lowest_agreement": lowest}

    def by_annotator(self) -> dict[str, Floats]:
        """Each class's Dice."""
        groups = self._grouped(lambda one: one.annotator)
        return {group[0].annotator: class_dice(areas) for group, areas in groups}

    def by_slide(self) -> Iterator[SlideScore]:
        for group, areas in self._grouped(lambda one: (one.slide, one.annotator)):
            drawn, mapped = areas.sum(axis=1), areas.sum(axis=0)[:-1]
            yield SlideScore(
                slide=group[0].slide,
                patient=group[0].patient,
                annotator=group[0].annotator,
                is_drawn_in_full=len(group) == 1 and group[0].coverage >= IN_FULL,
                dice=class_dice(areas),
                drawn_share=ratio(drawn, drawn.sum()),
                mapped_share=ratio(mapped, mapped.sum()),
            )

    def _grouped(
        self, key: Callable[[Comparison], Hashable]
    ) -> Iterator[tuple[list[Comparison], Floats]]:
        groups = defaultdict(list)
        for one in sorted(self.comparisons, key=lambda one: (one.slide, one.annotator)):
            groups[key(one)].append(one)
        for group in groups.values():
            yield group, np.sum([one.plain for one in group], axis=0)
