"""Who drew what on which slide, after every rule. All that follows works from this."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

import shapely
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations import limits
from svgpcr.annotations.text import folded
from svgpcr.errors import AnnotationError, SlideError, StudyError, SvgpcrError
from svgpcr.progress import Progress, silent, tracked
from svgpcr.slides.slide import Slide
from svgpcr.study import warnings as advice
from svgpcr.study.rules import Tally
from svgpcr.study.shared import Shared, shared_regions
from svgpcr.study.study import Study


@dataclass(frozen=True)
class SlideSurvey:
    name: str
    slide: Slide
    drawn: Mapping[str, Mapping[str, BaseGeometry]]
    """By annotator and class: repaired, clipped to the slide, and disjoint for each annotator."""
    patient: str | None = None
    """As slides.csv gives it."""

    @cached_property
    def shared(self) -> Shared:
        return shared_regions(self.drawn, self.slide.header)


@dataclass(frozen=True)
class Survey:
    slides: tuple[SlideSurvey, ...]
    """Those on which someone has voted."""
    classes: tuple[str, ...]
    colors: Mapping[str, str]
    annotators: tuple[str, ...]
    experts: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    name: str = ""
    """The study's."""

    def fingerprint(self) -> str:
        """Text that changes when any drawing, class, colour, expert or slide does."""
        digest = hashlib.sha256(json.dumps([sorted(self.colors.items()), self.experts]).encode())
        for slide in self.slides:
            header = slide.slide.header
            identity = slide.name, slide.slide.fingerprint, header.known_mpp, header.chosen_frame
            digest.update(json.dumps(identity).encode())
            for annotator, areas in sorted(slide.drawn.items()):
                for name in sorted(areas):
                    digest.update(json.dumps([annotator, name]).encode())
                    digest.update(shapely.normalize(areas[name]).wkb)
        return digest.hexdigest()

    def require_trainable(self) -> None:
        if obstacle := advice.too_few_classes(self.classes):
            raise StudyError(obstacle)


def survey(
    study: Study,
    experts: Sequence[str] = (),
    progress: Progress = silent,
    on_unreadable: Callable[[SvgpcrError], None] | None = None,
) -> Survey:
    """Reads every drawing, and no more of a slide than its header.

    `experts` are added to the study's own. A damaged slide or file is an error, unless
    `on_unreadable` takes it; then that slide is left out.
    """
    tally, unreadable = Tally(study.config), []

    @contextmanager
    def leaving_out(name: str) -> Iterator[None]:
        try:
            yield
        except (AnnotationError, SlideError) as error:
            if on_unreadable is None:
                raise
            on_unreadable(error)
            unreadable.append(name)

    work, found = {}, []
    for name in tracked(study.slide_names, "Reading annotations", progress):
        with leaving_out(name):
            if drawings := study.drawings(name):
                work[name] = tally.read(drawings, study.slide(name).header)
    for name in tracked(list(work), "Combining each person's shapes", progress):
        with leaving_out(name):
            found.append((name, tally.votes(work.pop(name), study.slide(name).header)))
    slides = tuple(
        SlideSurvey(name, study.slide(name), tally.spelt(by), study.config.patient_of(name))
        for name, by in found
        if by
    )
    annotators = sorted({annotator for slide in slides for annotator in slide.drawn})
    classes = sorted({name for slide in slides for by in slide.drawn.values() for name in by})
    _require_at_most(limits.ANNOTATORS, annotators, "annotators", "Join them with aliases")
    _require_at_most(limits.CLASSES, classes, "classes", "Merge or ignore some")

    def seen(names: Iterable[str], role: str) -> tuple[str, ...]:
        people = map(study.config.person, names)
        return _find(people, annotators, None if unreadable else role)

    seen(study.config.roster, "is on the study's roster")
    return Survey(
        slides=slides,
        classes=tuple(classes),
        colors=tally.colors(classes),
        annotators=tuple(annotators),
        experts=seen((*study.config.experts, *experts), "is named as an expert"),
        warnings=(
            *dict.fromkeys(study.warnings),
            *advice.unused_rows(study.config, study.slide_names),
            *advice.slide_remarks([slide.slide.header for slide in slides]),
            *tally.warnings(classes),
            *advice.similar_names(classes, study.config),
            *advice.lone_annotators(annotators, _sharing_nothing(slides, annotators)),
        ),
        name=study.name,
    )


def _sharing_nothing(slides: Sequence[SlideSurvey], annotators: Sequence[str]) -> set[str]:
    """Those in no shared region. A few slides mostly settle that, so the rest are spared."""
    alone = set(annotators)
    for slide in slides:
        if alone & slide.drawn.keys():
            alone -= slide.shared.people
    return alone


def _require_at_most(limit: int, names: Sequence[str], what: str, fix: str) -> None:
    if len(names) > limit:
        raise StudyError(
            f"The study has {len(names):,} {what}, above the limit of {limit:,}. "
            f"{fix} in svgpcr.yaml."
        )


def _find(names: Iterable[str], annotators: Sequence[str], role: str | None) -> tuple[str, ...]:
    """The annotators meant. With a `role`, a name that matches none is an error."""
    known, found = {folded(annotator): annotator for annotator in annotators}, set()
    for name in names:
        if folded(name) in known:
            found.add(known[folded(name)])
        elif role:
            close = get_close_matches(folded(name), known, n=1)
            raise StudyError(
                f"{name} {role}, but no drawing of theirs was found. "
                + (f"Did you mean {known[close[0]]}? Otherwise check" if close else "Check")
                + " the name, and that you may read their annotations."
            )
    return tuple(sorted(found))
