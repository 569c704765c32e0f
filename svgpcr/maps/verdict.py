"""Whether a map is to be believed. A new kind of doubt is one more function in `CHECKS`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from svgpcr.maps.areas import Areas
from svgpcr.slides.slide import Header

OK, DOUBTFUL, NOT_JUDGED = "ok", "doubtful", "not judged"
CANNOT_JUDGE = (
    "The model cannot judge focus, scale or novelty, as it is from svgpcr 0.1. "
    "Train it again for a verdict."
)
MOST_UNCLASSIFIED, MOST_OUT_OF_FOCUS, MOST_MORE_UNSURE = 0.2, 0.3, 0.3
"""As shares of the tissue."""


@dataclass(frozen=True)
class Comparison:
    """A slide against the training slides. Shares are of the tissue that was mapped."""

    training_slides: int
    out_of_focus: float
    zoom: float
    """How many times as large as in training its structures look: 0.5, 1 or 2."""
    novelty: float
    """How far its mean features lie from those in training, where 1 is too far."""
    unsure: float
    usually_unsure: float


@dataclass(frozen=True)
class Evidence:
    """What a map is judged on."""

    areas: Areas
    mpp_doubt: str | None = None
    """Why the slide's pixel size may be wrong."""
    comparison: Comparison | None = None


@dataclass(frozen=True)
class Verdict:
    doubts: tuple[str, ...]
    """Each in plain sentences."""
    is_compared: bool
    """Whether the slide was compared with the training slides."""

    @property
    def word(self) -> str:
        return DOUBTFUL if self.doubts else OK if self.is_compared else NOT_JUDGED

    @property
    def reasons(self) -> tuple[str, ...]:
        return (CANNOT_JUDGE,) if self.word == NOT_JUDGED else self.doubts

    def with_doubts(self, more: Iterable[str]) -> "Verdict":
        return replace(self, doubts=(*self.doubts, *more))


def judge(evidence: Evidence) -> Verdict:
    doubts = tuple(reason for check in CHECKS for reason in check(evidence))
    return Verdict(doubts, evidence.comparison is not None)


def remarks_on(header: Header, areas: Areas, verdict: Verdict, coarsened: bool) -> list[str]:
    """The verdict's reasons, and then lesser things to know, each with the slide's name."""
    remarks = [f"The map of {header.name} is {verdict.word}. {one}" for one in verdict.reasons]
    remarks += [remark for remark in header.remarks if remark not in verdict.reasons]
    if 0.01 * areas.tissue_mm2 < areas.unclassified_mm2 <= MOST_UNCLASSIFIED * areas.tissue_mm2:
        remarks.append(
            f"{areas.unclassified_mm2:.3g} mm² of {header.name} is unlike any tissue that was "
            "drawn. It is unclassified, and left out of the areas."
        )
    if coarsened:
        remarks.append(
            f"The map of {header.name} is too intricate for a viewer, so its polygons were "
            "coarsened. Its areas are exact. Map a smaller region for finer polygons."
        )
    return remarks


def _tissue(evidence: Evidence) -> Iterator[str]:
    areas = evidence.areas
    if not areas.tissue_mm2:
        yield "No tissue was found, so the map is empty."
    elif areas.unclassified_mm2 > MOST_UNCLASSIFIED * areas.tissue_mm2:
        yield (
            f"{areas.unclassified_mm2 / areas.tissue_mm2:.0%} of the tissue is unclassified, "
            "as it is unlike any that was drawn."
        )


def _focus(evidence: Evidence) -> Iterator[str]:
    if (seen := evidence.comparison) and seen.out_of_focus >= MOST_OUT_OF_FOCUS and seen.zoom < 2:
        yield (
            f"About {seen.out_of_focus:.0%} of the tissue is blurred, compared with the training "
            "slides. Check the focus, and scan the slide again if need be."
        )


def _scale(evidence: Evidence) -> Iterator[str]:
    if evidence.mpp_doubt:
        yield evidence.mpp_doubt
    if (seen := evidence.comparison) and seen.zoom != 1:
        size, fault, scan = (
            ("twice", "large", "softer") if seen.zoom > 1 else ("half", "small", "sharper")
        )
        yield (
            f"Its detail looks about {size} as large as on the training slides. Its pixel size "
            f"may be too {fault}, or it is from a {scan} scanner."
        )


def _novelty(evidence: Evidence) -> Iterator[str]:
    """Blur and a wrong scale move the features too, and are the better reasons."""
    seen = evidence.comparison
    if seen and seen.novelty > 1 and seen.zoom == 1 and seen.out_of_focus < MOST_OUT_OF_FOCUS:
        slides = f"{seen.training_slides} slides" if seen.training_slides > 1 else "one slide"
        yield (
            f"The tissue is unlike that of the {slides} that the model was trained on. It may be "
            "of another organ, tumor type, stain or scanner. Draw on slides like it, and train "
            "again."
        )


def _doubt(evidence: Evidence) -> Iterator[str]:
    if (seen := evidence.comparison) and seen.unsure > seen.usually_unsure + MOST_MORE_UNSURE:
        yield (
            f"The model wavers between two classes on {seen.unsure:.0%} of the tissue, against "
            f"{seen.usually_unsure:.0%} in training."
        )


CHECKS: tuple[Callable[[Evidence], Iterator[str]], ...] = (
    _tissue,
    _focus,
    _scale,
    _novelty,
    _doubt,
)
