"""The Study protocol, and the rule for who is credited with a document."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from svgpcr.annotations.shapes import Drawing
from svgpcr.annotations.text import folded
from svgpcr.slides.slide import Slide
from svgpcr.study.config import StudyConfig

UNKNOWN = "unknown"
"""Credited with a file that says nothing of who drew it."""


class Study(Protocol):
    """Slides and everyone's drawings on them, in a local folder or on a server."""

    @property
    def name(self) -> str: ...

    @property
    def config(self) -> StudyConfig: ...

    @property
    def warnings(self) -> Sequence[str]:
        """What was passed over. It is complete once every slide's drawings have been read."""

    @property
    def slide_names(self) -> Sequence[str]:
        """Unique stems, annotated or not."""

    def slide(self, name: str) -> Slide: ...

    def drawings(self, name: str) -> Sequence[Drawing]:
        """Each with its `annotator` settled."""


def credited(
    drawing: Drawing,
    config: StudyConfig,
    submitter: str | None = None,
    login_of: Callable[[str], str] = str,
) -> Drawing:
    """`drawing` credited to whom it names, if its creator may name others, else to its creator.

    Anyone can write the expert's name into a document, so only the submitter's account (an id)
    and listed importers are believed. `login_of` gives the readable name of an account's id.
    """
    creator = drawing.creator
    if creator is None:
        return replace(drawing, annotator=config.person(drawing.named or UNKNOWN))
    by_id = config.person(creator)
    person = by_id if by_id != creator else config.person(login_of(creator))
    importers = {folded(config.person(name)) for name in config.importers}
    is_believed = creator == submitter or importers & {folded(creator), folded(person)}
    if drawing.named and is_believed:
        person = config.person(drawing.named)
    return replace(drawing, annotator=person)
