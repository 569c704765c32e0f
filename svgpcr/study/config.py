"""A study's settings, and the rules about names that follow from them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from svgpcr.annotations.formats.format import MaskKey
from svgpcr.annotations.shapes import Label
from svgpcr.annotations.text import folded, tidy
from svgpcr.options import SlideOptions
from svgpcr.slides.names import bare_name

ROI = "roi"
"""Outlines where a person looked. It is no vote, but may be filled with the undrawn class."""
EXCLUDE = "exclude"
"""Removes that person's votes under it, whatever its size."""
NO_CLASS = "outside_roi"
"""Covers larger shapes as a class would, and casts no vote. Ignored classes become this."""
RESERVED = {ROI: ROI, EXCLUDE: EXCLUDE, "ignore": EXCLUDE, NO_CLASS: NO_CLASS}
NO_NAME = "no name"
"""What warnings and svgpcr.yaml call a shape that has no name."""


@dataclass(frozen=True)
class ClassRule:
    name: str
    merge: tuple[str, ...] = ()
    """Other names that mean this class."""
    color: str | None = None
    codes: tuple[int, ...] = ()
    """Its values in mask images."""


@dataclass(frozen=True)
class SlideRow:
    """What slides.csv says of one slide."""

    slide: str
    patient: str | None = None
    mpp: float | None = None


def slide_key(name: str) -> str:
    """What the ways to name one slide have in common: `Case`, `case.ome` and `case.ome.tif`."""
    return folded(bare_name(name))


@dataclass(frozen=True)
class StudyConfig:
    """What svgpcr.yaml, a class table and slides.csv say. Names match in any letter case."""

    classes: tuple[ClassRule, ...] = ()
    ignore: tuple[str, ...] = ()
    undrawn: str | None = None
    """The class of tissue that a person left undrawn inside her own roi shapes."""
    experts: tuple[str, ...] = ()
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a person, her other names, logins and account ids."""
    roster: tuple[str, ...] = ()
    """People whose work must be seen."""
    importers: tuple[str, ...] = ()
    """Accounts that may credit a document to someone else."""
    model: str | None = None
    """A published model, which DSA's button uses in place of training."""
    mask_downsample: float = 1.0
    slides: Mapping[str, SlideRow] = field(default_factory=dict)
    """The rows of slides.csv, by `slide_key`."""

    @property
    def mask_key(self) -> MaskKey:
        codes = {code: rule.name for rule in self.classes for code in rule.codes}
        owners = defaultdict(list)
        for rule in self.classes:
            owners[rule.color].append(rule.name)
        colors = {
            color: names[0]
            for color, names in owners.items()
            if color and len({self.class_of(Label(name)) for name in names}) == 1
        }
        return MaskKey(codes, self.mask_downsample, colors)

    def class_of(self, label: Label) -> str | None:
        """A class's name, a reserved group, or None for an unclassified shape."""
        called = [folded(name) for name in (*label.other_names, label.name or NO_NAME)]
        merged = (self._classes[name] for name in called if name in self._classes)
        name = next(merged, label.name if label.is_class else "")
        if {folded(name), *called} & self._ignored:
            return NO_CLASS
        return RESERVED.get(folded(name), name or None)

    def patient_of(self, slide: str) -> str | None:
        row = self.slides.get(slide_key(slide))
        return row.patient if row else None

    def slide_options(self, slide: str, options: SlideOptions) -> SlideOptions:
        """`options` for the slide of this name, with the pixel size that slides.csv gives it."""
        row = self.slides.get(slide_key(slide))
        return replace(options, force_mpp=options.force_mpp or row.mpp) if row else options

    def person(self, name: str) -> str:
        """The name that `name` is an alias of, or itself."""
        return self._people.get(folded(name), tidy(name))

    @cached_property
    def _classes(self) -> dict[str, str]:
        own = {folded(rule.name): rule.name for rule in self.classes}
        return own | {folded(name): rule.name for rule in self.classes for name in rule.merge}

    @cached_property
    def _ignored(self) -> set[str]:
        return set(map(folded, self.ignore))

    @cached_property
    def _people(self) -> dict[str, str]:
        return {
            folded(alias): name
            for name, others in self.aliases.items()
            for alias in (name, *others)
        }
