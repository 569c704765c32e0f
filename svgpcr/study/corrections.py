"""One person's corrections, set apart from the votes of a study."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import shapely
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.shapes import Drawing, reading
from svgpcr.annotations.text import folded
from svgpcr.errors import StudyError
from svgpcr.slides.slide import Slide
from svgpcr.study.config import RESERVED, StudyConfig
from svgpcr.study.marks import widened
from svgpcr.study.overlaps import flatten
from svgpcr.study.study import Study


@dataclass(frozen=True)
class Corrections:
    """Those on one slide. Shapes overlap by the same rules as in a person's votes."""

    slide: Slide
    areas: Mapping[str, BaseGeometry]
    """By class, and disjoint."""
    colors: Mapping[str, Counter[str]]
    """By class, how often she drew in each colour."""

    @classmethod
    def of(cls, slide: Slide, drawings: Sequence[Drawing], config: StudyConfig) -> "Corrections":
        header, shapes = slide.header, []
        spellings: dict[str, str] = {}
        colors: dict[str, Counter[str]] = {}
        for shape in (shape for drawing in drawings for shape in drawing.shapes):
            name = config.class_of(shape.label)
            if name is None or (shape.is_mark and name in RESERVED):
                continue
            name = spellings.setdefault(folded(name), name)
            colors.setdefault(name, Counter()).update(filter(None, [shape.label.color]))
            shapes.append(
                (name, widened(shape.geometry, header) if shape.is_mark else shape.geometry)
            )
        with reading(header.name, "the corrections"):
            areas = flatten(shapes, None, shapely.box(*header.bounds)) if shapes else {}
        return cls(slide, areas, colors)


class Uncorrected:
    """A study without the corrections of `person`. Those of others stay, as their votes."""

    def __init__(self, study: Study, person: str) -> None:
        self._study, self._person = study, person
        self.name, self.config, self.slide_names = study.name, study.config, study.slide_names
        self._hers: dict[str, list[Drawing]] = {}

    @property
    def warnings(self) -> Sequence[str]:
        return self._study.warnings

    def slide(self, name: str) -> Slide:
        return self._study.slide(name)

    def drawings(self, name: str) -> list[Drawing]:
        everything = self._study.drawings(name)
        self._hers[name] = [one for one in everything if self._is_hers(one)]
        return [one for one in everything if not self._is_hers(one)]

    def corrections(self) -> list[Corrections]:
        """Those that were set aside as the drawings were read."""
        if not any(self._hers.values()):
            raise StudyError(
                f"{self.name} has no corrections by {self._person}. Check the name, and that "
                'they are in an annotation whose name starts with "Corrections".'
            )
        found = ((name, hers) for name, hers in self._hers.items() if hers)
        return [Corrections.of(self.slide(name), hers, self.config) for name, hers in found]

    def _is_hers(self, drawing: Drawing) -> bool:
        is_by_her = folded(drawing.annotator) == folded(self.config.person(self._person))
        return drawing.holds_corrections and is_by_her
