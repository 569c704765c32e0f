"""Which slide, region and annotator a map is of, and the name that its files take."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import shapely
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.geometry import polygonal
from svgpcr.errors import SlideError
from svgpcr.output import file_name
from svgpcr.slides.slide import Slide

TISSUE, CONSENSUS = "tissue", "consensus"
"""The kinds of map."""
LONGEST_ANNOTATOR = 40
LONGEST_NAME_BYTES = 200


@dataclass(frozen=True)
class Identity:
    slide: Slide
    region: BaseGeometry | None = None
    """Inside the slide; None for all of it."""
    annotator: str | None = None
    kind: str = TISSUE

    @classmethod
    def of(cls, slide: Slide, region: BaseGeometry | None, annotator: str | None) -> "Identity":
        """Clips `region` to the slide. One that takes in all of it is no region."""
        header = slide.header
        whole = shapely.box(*header.bounds)
        if region is None or region.covers(whole):
            return cls(slide, None, annotator)
        if not (inside := polygonal(whole & region)).area:
            raise SlideError(
                f"The region lies outside {header.name}, which is {header.width_px} by "
                f"{header.height_px} pixels. Give it in base pixels."
            )
        return cls(slide, inside, annotator)

    @property
    def extent(self) -> BaseGeometry:
        return shapely.box(*self.slide.header.bounds) if self.region is None else self.region

    @property
    def name(self) -> str:
        """The slide's stem, followed by the region and the annotator, if there are any."""
        ending = "" if self.region is None else f".{region_name(self.region)}"
        if self.annotator:
            ending += f".as-{_shortened(file_name(self.annotator), LONGEST_ANNOTATOR)}"
        room = LONGEST_NAME_BYTES - len(ending.encode())
        return _shortened(file_name(self.slide.header.stem), room) + ending

    @property
    def location(self) -> str:
        """The slide's path, where it is a local file."""
        path: Path | None = getattr(self.slide, "path", None)
        return os.path.abspath(path) if path else ""  # noqa: PTH100 (a study's links stay links)

    def attributes(self) -> dict[str, object]:
        """For the map's annotation document."""
        return {
            "slide": self.slide.header.name,
            "slide_px": [self.slide.header.width_px, self.slide.header.height_px],
            "slide_hash": _hash(self.slide.fingerprint)[:16],
            "region": None if self.region is None else _as_text(self.region),
            "as": self.annotator,
        }


def region_name(region: BaseGeometry) -> str:
    """Its left, top, width and height; and a hash, unless those say all."""
    left, top, right, bottom = map(round, region.bounds)
    name = f"region-{left}-{top}-{right - left}-{bottom - top}"
    is_box = region.equals(shapely.box(left, top, right, bottom))
    return name if is_box else f"{name}-{_hash(_as_text(region))[:6]}"


def _as_text(region: BaseGeometry) -> str:
    return str(shapely.to_wkt(region.normalize(), 1))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _shortened(name: str, most_bytes: int) -> str:
    return name.encode()[:most_bytes].decode(errors="ignore")
