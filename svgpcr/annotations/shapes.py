"""What every annotation format is read into."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from shapely import LineString, Point
from shapely.errors import ShapelyError
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations import limits
from svgpcr.annotations.geometry import Points, enclosed, nearly_closes, require_few_crossings
from svgpcr.annotations.text import tidy
from svgpcr.errors import AnnotationError


@dataclass(frozen=True, slots=True)
class Label:
    """What a shape is called, as it was written."""

    name: str = ""
    color: str | None = None
    is_class: bool = True
    """False for a name that a program made up, or a note. Only svgpcr.yaml can make it a class."""
    other_names: tuple[str, ...] = ()
    """What else svgpcr.yaml may call it."""


@dataclass(frozen=True, slots=True)
class Shape:
    label: Label
    geometry: BaseGeometry
    """In base pixels: a valid polygon or multipolygon, or the point or open line of a mark."""

    @property
    def is_mark(self) -> bool:
        return isinstance(self.geometry, Point | LineString)


@dataclass(frozen=True)
class Drawing:
    """One document or file."""

    source: str
    """How messages name it."""
    shapes: tuple[Shape, ...] = ()
    skipped: Mapping[str, int] = field(default_factory=dict)
    """How many things of each kind are neither an area nor a mark."""
    repaired: int = 0
    is_mask: bool = False
    """Then it has one shape for each code, and none of them overlap."""
    creator: str | None = None
    """The id of the account that stored it."""
    named: str | None = None
    """The annotator that it names, which may not be believed."""
    annotator: str = ""
    """Who is credited with it; a study settles this."""
    is_prediction: bool = False
    """Our own output, which nobody has adopted. It has no shapes, so it never votes."""
    is_corrected: bool = False
    """Whether a person has edited that output."""
    holds_corrections: bool = False
    """Whether its author's own maps are to follow it. To anyone else it is her votes."""
    remarks: tuple[str, ...] = ()
    """What its reader warns of."""


class Sketch:
    """Gathers one drawing's shapes, and counts what is repaired or skipped on the way."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.shapes: list[Shape] = []
        self.skipped: Counter[str] = Counter()
        self._repaired = self._vertices = 0

    def add(self, label: Label, shell: Points, holes: Sequence[Points] = ()) -> None:
        self._count(len(shell) + sum(map(len, holes)))
        geometry, repaired = enclosed(shell, holes)
        if geometry.is_empty:
            self.skip("shape with no area")
        else:
            self.shapes.append(Shape(label, geometry))
            self._repaired += repaired

    def add_line(self, label: Label, line: Points) -> None:
        """An open line, which is an outline if it nearly closes, and otherwise a mark."""
        if not len(line) or (nearly_closes(line) and not enclosed(line)[0].is_empty):
            self.add(label, line)
        elif (line == line[0]).all():
            self.add_points(label, line[:1])
        else:
            self._count(len(line))
            require_few_crossings(line)
            self.shapes.append(Shape(label, LineString(line)))

    def add_points(self, label: Label, points: Points) -> None:
        self._count(len(points))
        self.shapes += [Shape(label, Point(point)) for point in points]

    def skip(self, kind: str) -> None:
        self.skipped[tidy(kind).lower() or "unknown shape"] += 1

    def finished(self, creator: str | None = None, named: str | None = None) -> Drawing:
        shapes, skipped = tuple(self.shapes), dict(self.skipped)
        return Drawing(self.source, shapes, skipped, self._repaired, creator=creator, named=named)

    def _count(self, vertices: int) -> None:
        self._vertices += vertices
        if self._vertices > limits.VERTICES:
            raise ValueError(f"the shapes have more than the limit of {limits.VERTICES:,} vertices")


@contextmanager
def reading(source: str, part: str) -> Iterator[None]:
    """Turns whatever a missing or mistyped value raises into an error that says where it is."""
    try:
        yield
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
        ShapelyError,
    ) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise AnnotationError(
            f"{source}: {part} cannot be read ({tidy(reason)}). Mend it, or export the file again."
        ) from error
