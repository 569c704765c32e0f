"""Applies a study's rules to its drawings slide by slide, and keeps count of what it meets."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.geometry import polygons_of
from svgpcr.annotations.shapes import Drawing, Label, reading
from svgpcr.annotations.text import folded
from svgpcr.slides.slide import Header
from svgpcr.study.colors import distinct_colors
from svgpcr.study.config import RESERVED, ROI, StudyConfig
from svgpcr.study.overlaps import flatten, insides_meet
from svgpcr.study.warnings import listed

Drawn = dict[str, dict[str, BaseGeometry]]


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
        undrawn = config.class_of(Label(config.undrawn or ""))
        self._undrawn = _spelling(self._classes, undrawn) if undrawn else None

    def add(self, drawings: Sequence[Drawing], header: Header) -> Drawn:
        """Each person's votes on one slide."""
        slide = shapely.box(*header.bounds)
        work: dict[str, list[Drawing]] = defaultdict(list)
        for drawing in drawings:
            self._note_credit(drawing)
            if drawing.shapes:
                work[_spelling(self._people, drawing.annotator)].append(drawing)
            self._count("repaired", drawing, {"shape": drawing.repaired})
            self._count("skipped", drawing, drawing.skipped)
        drawn = {}
        for person, own in sorted(work.items()):
            shapes = [
                shape for drawing in own for shape in self._classified(drawing, slide, header)
            ]
            is_one_mask = len(own) == 1 and own[0].is_mask
            with reading(header.name, f"the drawing by {self._people[person]}"):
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

    def _classified(
        self, drawing: Drawing, slide: BaseGeometry, header: Header
    ) -> Iterator[tuple[str, BaseGeometry]]:
        geometries = np.array([shape.geometry for shape in drawing.shapes])
        on_slide = insides_meet(np.full(len(geometries), slide), geometries)
        if not on_slide.any():
            self._notes[
                f"{drawing.source} has a drawing that lies wholly off {header.name} "
                f"({header.width_px} × {header.height_px} pixels). Check that it belongs to this "
                "slide, and is in its full-resolution pixels."
            ] = None
            return
        self._count("off", drawing, {"shape": int((~on_slide).sum())})
        shapes = [shape for shape, is_on in zip(drawing.shapes, on_slide, strict=True) if is_on]
        keys: dict[Label, str] = {}
        counts: Counter[Label] = Counter()
        for shape in shapes:
            counts[shape.label] += len(polygons_of(shape.geometry)) if drawing.is_mask else 1
        for label, count in counts.items():
            name = self._config.class_of(label)
            if name is None:
                self._count("unclassified", drawing, {repr(label.name or "no name"): count})
                continue
            keys[label] = key = name if name in RESERVED else _spelling(self._classes, name)
            self._shapes[self._undrawn if key == ROI and self._undrawn else key] += count
            if label.color:
                self._colors[key][label.color] += count
        yield from ((keys[shape.label], shape.geometry) for shape in shapes if shape.label in keys)

    def _note_credit(self, drawing: Drawing) -> None:
        if drawing.is_prediction and drawing.is_corrected:
            self._notes[
                f"{drawing.source} has a layer of ours that someone has corrected. It trains only "
                'once she adopts it, by starting its name with "Adopted".'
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
    "unclassified": "Left out {total} unclassified shape(s) ({kinds}), in {sources}. "
    "Give them a class, or merge their names into one in svgpcr.yaml.",
}


def _spelling(spellings: dict[str, str], name: str) -> str:
    """Notes a spelling and returns its key. Lower case wins, so that order does not matter."""
    key = folded(name)
    spellings[key] = max(name, spellings.get(key, ""))
    return key
