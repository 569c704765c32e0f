"""Whether a map is to be believed. A new kind of doubt is one more function in `CHECKS`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from svgpcr.maps.areas import Areas
from svgpcr.slides.slide import Header

OK, DOUBTFUL = "ok", "doubtful"
MOST_UNCLASSIFIED = 0.2
"""As a share of the tissue."""


@dataclass(frozen=True)
class Evidence:
    """What a map is judged on."""

    areas: Areas
    mpp_doubt: str | None = None
    """Why the slide's pixel size may be wrong."""


def reasons_for_doubt(evidence: Evidence) -> tuple[str, ...]:
    """Each is in plain sentences."""
    return tuple(reason for check in CHECKS if (reason := check(evidence)))


def verdict_of(reasons: Sequence[str]) -> str:
    return DOUBTFUL if reasons else OK


def remarks_on(header: Header, areas: Areas, reasons: Sequence[str], coarsened: bool) -> list[str]:
    """The reasons for doubt, and then lesser things to know, each with the slide's name."""
    remarks = [f"The map of {header.name} is doubtful. {reason}" for reason in reasons]
    remarks += [remark for remark in header.remarks if remark not in reasons]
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


def _is_empty(evidence: Evidence) -> str | None:
    return None if evidence.areas.tissue_mm2 else "No tissue was found, so the map is empty."


def _is_much_unclassified(evidence: Evidence) -> str | None:
    areas = evidence.areas
    if not areas.unclassified_mm2 > MOST_UNCLASSIFIED * areas.tissue_mm2:
        return None
    return (
        f"{areas.unclassified_mm2 / areas.tissue_mm2:.0%} of the tissue is unclassified, "
        "as it is unlike any that was drawn."
    )


def _has_doubtful_scale(evidence: Evidence) -> str | None:
    return evidence.mpp_doubt


CHECKS: tuple[Callable[[Evidence], str | None], ...] = (
    _is_empty,
    _is_much_unclassified,
    _has_doubtful_scale,
)
