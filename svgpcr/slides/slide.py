"""The Slide protocol, and the rules that hold for a slide wherever it is stored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from svgpcr.errors import SlideError
from svgpcr.grid import Bounds, Box
from svgpcr.options import MPP_RANGE, SlideOptions

Pixels = NDArray[np.uint8]
"""(row, column, RGB)."""
Normaliser = Callable[[Pixels], Pixels]

USUAL_MPP = 0.5
"""That of a scan at 20x."""


@dataclass(frozen=True)
class Header:
    """What is known of a slide without reading a pixel."""

    name: str
    """The file or item name, with its extension."""
    width_px: int
    height_px: int
    known_mpp: float | None
    """Micrometres per base pixel; None where neither the header nor the user gives one."""
    frames: int
    downsamples: tuple[int, ...]
    """The pyramid levels that can be read directly, as base pixels per level pixel, from 1 up."""
    chosen_frame: int | None = None

    @classmethod
    def from_large_image(
        cls, name: str, metadata: Mapping[str, Any], options: SlideOptions
    ) -> "Header":
        """From large-image's `getMetadata`, which is also Girder's `GET /item/ID/tiles`."""
        mpp = 1000 * (metadata.get("mm_x") or 0)
        believed = mpp if MPP_RANGE[0] <= mpp <= MPP_RANGE[1] else None
        return cls(
            name=name,
            width_px=metadata["sizeX"],
            height_px=metadata["sizeY"],
            known_mpp=options.force_mpp or believed or options.mpp,
            frames=len(metadata.get("frames") or [None]),
            downsamples=tuple(2**level for level in range(metadata["levels"])),
            chosen_frame=options.frame,
        )

    @property
    def stem(self) -> str:
        return PurePath(self.name).stem

    @property
    def bounds(self) -> Bounds:
        return 0, 0, self.width_px, self.height_px

    def level_box(self, downsample: int) -> Box:
        return Box(0, 0, self.width_px // downsample, self.height_px // downsample)

    @property
    def mpp(self) -> float:
        """The pixel size, for work that cannot do without it. It is never guessed."""
        if self.known_mpp is None:
            raise SlideError(
                f"{self.name} has no believable pixel size in its header. "
                "Give it with --mpp, in micrometres per pixel (about 0.25 at 40x, 0.5 at 20x)."
            )
        return self.known_mpp

    def rough_px(self, length_um: float) -> float:
        """In base pixels, a length that need only be about right, such as the width of a mark."""
        return length_um / (self.known_mpp or USUAL_MPP)

    @property
    def frame(self) -> int:
        if self.frames == 1:
            return 0
        if self.chosen_frame is None or self.chosen_frame >= self.frames:
            raise SlideError(
                f"{self.name} has {self.frames} frames. "
                f"Choose the one that shows H&E with --frame, from 0 to {self.frames - 1}."
            )
        return self.chosen_frame


class Slide(Protocol):
    """A slide in a local file or on a server. It may be read from several threads at once."""

    @property
    def header(self) -> Header: ...

    @property
    def fingerprint(self) -> str:
        """Text that changes whenever the pixels do."""

    def read(self, box: Box, downsample: int) -> NDArray[Any]:
        """(row, column, band) as stored, for a `box` inside `header.level_box(downsample)`."""


def as_rgb(stored: NDArray[Any], slide_name: str) -> Pixels:
    """8-bit colour, with whatever is transparent turned to blank glass."""
    if stored.shape[2] not in (3, 4) or stored.dtype not in (np.uint8, np.uint16):
        raise SlideError(
            f"{slide_name} is not an 8- or 16-bit colour image: it has {stored.shape[2]} band(s) "
            f"of {stored.dtype}. Greyscale and fluorescence cannot be mapped; use an H&E scan."
        )
    pixels = (stored >> 8).astype(np.uint8) if stored.dtype == np.uint16 else stored
    if pixels.shape[2] == 3:
        return pixels
    return np.where(pixels[..., 3:] < 128, np.uint8(255), pixels[..., :3])
