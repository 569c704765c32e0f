"""What an annotation format declares, and what its reader is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from svgpcr.annotations.shapes import Drawing
from svgpcr.grid import Stage


class Canvas(Protocol):
    """The slide that was drawn on. A slide's `Header` is one, and explains these fields."""

    @property
    def width_px(self) -> int: ...

    @property
    def height_px(self) -> int: ...

    @property
    def origin_px(self) -> tuple[int, int]: ...

    @property
    def stage(self) -> Stage | None: ...


@dataclass(frozen=True)
class MaskKey:
    """How a study's masks are to be read."""

    codes: Mapping[int, str] = field(default_factory=dict)
    """The class of each pixel value. 0 is undrawn unless it is listed."""
    downsample: float = 1.0
    """Base pixels per mask pixel, in masks that are not of their slide's size."""
    colors: Mapping[str, str] = field(default_factory=dict)
    """The class of each colour, as #rrggbb, that only one class has."""


@dataclass(frozen=True)
class Source:
    name: str
    """How messages name the file."""
    slide: Canvas
    key: MaskKey


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    parse: Callable[[bytes, str], Any]
    """From a file's bytes and name to what `recognises` and `read` are given."""
    read: Callable[[Any, Source], list[Drawing]]
    recognises: Callable[[Any], bool] = lambda parsed: True
