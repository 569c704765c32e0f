"""Applies a study's rules to its drawings slide by slide, and keeps count of what it meets."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.geometry import polygons_of
from svgpcr.annotations.shapes import Drawing, Label, Shape, reading
from svgpcr.annotations.text import folded
from svgpcr.slides.slide import Header
from svgpcr.study.colors import distinct_colors
from svgpcr.study.config import NO_NAME, RESERVED, ROI, StudyConfig
from svgpcr.study.marks import kind_of, widened
from svgpcr.study.overlaps import flatten, insides_meet
from svgpcr.study.warnings import listed

Drawn = dict[str, dict[str, BaseGeometry]]
Work = dict[str, list[Drawing]]
"""Drawings on one slide, by person."""


class Tally:
    """Works with folded names, since a name's spelling is settled only once all are seen."""

    def __init__(self, config: StudyConfig) -> None:
        self._config = config
        self._people: dict[str, str] = {}
        self._classes: dict[str, str] = {}
        self._shapes: Counter[str] = Counter()
        self._colors: dict[str, Counter[str]] = defaultdict(Counter)
        self._notes: dict[str, None] = {}
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._sources: dict[str, dict[str, None]] = defaultdict(dict)
        undrawn = config.class_of(Label(config.undrawn)) if config.undrawn else None
        self._undrawn = _spelling(self._classes, undrawn) if undrawn else None
        self._class_of = cache(config.class_of)
        self._outlined: set[str] = set()
        named = (config.class_of(Label(rule.name)) for rule in config.classes)
        self._declared = {folded(name) for name in (*named, undrawn) if name}

    def read(self, drawings: Sequence[Drawing], header: Header) -> Work:
        """Each person's drawings on one slide, without the shapes that have no class or place."""
        work: Work = defaultdict(list)
        for drawing in drawings:
            self._note_credit(drawing)
            self._notes |= dict.fromkeys(drawing.remarks)
            self._count("repaired", drawing, {"shape": drawing.repaired})
            self._count("skipped", drawing, drawing.skipped)
            if drawing.shapes:
                shapes = self._classified(drawing, self._on_slide(drawing, header))
                person = _spelling(self._people, drawing.annotator)
                work[person].append(replace(drawing, shapes=tuple(shapes)))
        return work

    def votes(self, work: Work, header: Header) -> Drawn:
        """Each person's votes on one slide. Which marks count is known once all slides are read."""
        slide, drawn = shapely.box(*header.bounds), {}
        for person, own in sorted(work.items()):
            is_one_mask = len(own) == 1 and own[0].is_mask
            with reading(header.name, f"the drawing by {self._people[person]}"):
                shapes = [shape for drawing in own for shape in self._areas(drawing, header)]
                drawn[person] = flatten(shapes, self._undrawn, slide, are_disjoint=is_one_mask)
        return {person: areas for person, areas in drawn.items() if areas}

    def spelt(self, drawn: Drawn) -> Drawn:
        """`drawn` under the names that people wrote."""
        return {
            self._people[person]: {self._classes[name]: area for name, area in areas.items()}
            for person, areas in drawn.items()
        }

    def colors(self, classes: Sequence[str]) -> dict[str, str]:
        chosen = {folded(rule.name): rule.color for rule in self._config.classes if rule.color}
        return distinct_colors(
            {name: chosen.get(folded(name)) for name in classes},
            {name: self._colors[folded(name)] for name in classes},
        )

    def warnings(self, classes: Sequence[str]) -> Iterator[str]:
        yield from self._notes
        for topic, counts in sorted(self._counts.items()):
            kinds = listed([f"{count:,} × {kind}" for kind, count in sorted(counts.items())], 12)
            yield SUMMARIES[topic].format(
                total=f"{counts.total():,}", kinds=kinds, sources=listed([*self._sources[topic]], 3)
            )
        for name in classes:
            if self._shapes[folded(name)] == 1:
                yield f"The class {name} was drawn only once. It is kept, but draw more examples."

    def _on_slide(self, drawing: Drawing, header: Header) -> list[Shape]:
        geometries = np.array([shape.geometry for shape in drawing.shapes])
        on_slide = insides_meet(np.full(len(geometries), shapely.box(*header.bounds)), geometries)
        if on_slide.any():
            self._count("off", drawing, {"shape": int((~on_slide).sum())})
        else:
            self._notes[
                f"{drawing.source} has a drawing that lies wholly off {header.name} "
                f"({header.width_px} × {header.height_px} pixels). Check that it belongs to this "
                "slide, and is in its full-resolution pixels."
            ] = None
        return [shape for shape, is_on in zip(drawing.shapes, on_slide, strict=True) if is_on]

    def _classified(self, drawing: Drawing, shapes: Sequence[Shape]) -> Iterator[Shape]:
        for shape in shapes:
            name = self._class_of(shape.label)
            if shape.is_mark and name in RESERVED:
                self._count("skipped", drawing, {kind_of(shape.geometry): 1})
            elif name is None:
                self._count("unclassified", drawing, {repr(shape.label.name or NO_NAME): 1})
            else:
                if not shape.is_mark and name not in RESERVED:
                    self._outlined.add(folded(name))
                yield shape

    def _areas(self, drawing: Drawing, header: Header) -> Iterator[tuple[str, BaseGeometry]]:
        """The area of each shape that counts, with its class or reserved group."""
        for shape in drawing.shapes:
            name, area = self._class_of(shape.label) or "", shape.geometry
            if shape.is_mark and not self._takes_marks(name):
                self._count("stray", drawing, {f"{kind_of(area)} called {name!r}": 1})
                continue
            key = name if name in RESERVED else _spelling(self._classes, name)
            count = len(polygons_of(area)) if drawing.is_mask else 1
            self._shapes[self._undrawn if key == ROI and self._undrawn else key] += count
            if shape.label.color:
                self._colors[key][shape.label.color] += count
            yield key, widened(area, header) if shape.is_mark else area

    def _takes_marks(self, name: str) -> bool:
        """Beside outlined tissue, points of another name are mostly counts or notes."""
        return (
            not self._outlined or folded(name) in self._outlined or folded(name) in self._declared
        )

    def _note_credit(self, drawing: Drawing) -> None:
        if drawing.is_prediction and drawing.is_corrected:
            self._notes[
                f"{drawing.source} is a map that someone has drawn on, and a map does not teach "
                "the next one. To make the change count, draw it in a new annotation, or put "
                '"Adopted" at the start of the map\'s name.'
            ] = None
        named = self._config.person(drawing.named or drawing.annotator)
        if folded(named) != folded(drawing.annotator):
            self._notes[
                f"Documents stored by {drawing.annotator} name other annotators, but are credited "
                f"to {drawing.annotator}. If that account imported them, list it under importers "
                "in svgpcr.yaml."
            ] = None

    def _count(self, topic: str, drawing: Drawing, counts: Mapping[str, int]) -> None:
        if any(counts.values()):
            self._counts[topic].update(counts)
            self._sources[topic][drawing.source] = None


SUMMARIES = {
    "off": "Left out {total} shape(s) that lie off their slide, in {sources}.",
    "repaired": "Repaired {total} outline(s) that cross themselves, in {sources}.",
    "skipped": "Skipped {total} mark(s) that are not drawn areas ({kinds}), in {sources}.",
    "stray": "Skipped {total} mark(s) of classes that nobody outlined ({kinds}), in {sources}. "
    "To train on them, list those classes in svgpcr.yaml.",
    "unclassified": "Left out {total} unclassified shape(s) ({kinds}), in {sources}. "
    "Give them a class, or merge their names into one in svgpcr.yaml.",
}


def _spelling(spellings: dict[str, str], name: str) -> str:
    """Notes a spelling and returns its key. Lower case wins, so that order does not matter."""
    key = folded(name)
    spellings[key] = max(name, spellings.get(key, ""))
    return key
