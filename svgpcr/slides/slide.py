"""The Slide protocol, and the rules that hold for a slide wherever it is stored."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from svgpcr.errors import SlideError
from svgpcr.grid import Bounds, Box, Stage
from svgpcr.options import MPP_RANGE, SlideOptions
from svgpcr.slides.names import stem_of

Pixels = NDArray[np.uint8]
"""(row, column, RGB)."""
Normaliser = Callable[[Pixels], Pixels]

USUAL_MPP = 0.5
"""That of a scan at 20x."""
SAME_MPP = 0.005
"""Pixel sizes within this share of each other are one. A scanner's x and y differ a little."""
DOUBTFUL_MPP = 0.1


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
    origin_px: tuple[int, int] = (0, 0)
    """Where the scanned area starts, in formats such as MRXS whose plane is the whole glass.
    Base pixels count from here, as they do in DSA and QuPath."""
    stage: Stage | None = None
    remarks: tuple[str, ...] = ()
    """What the user should hear about how this slide is read."""
    mpp_doubt: str | None = None
    """The remark, if any, that puts the pixel size in real doubt."""

    @classmethod
    def from_large_image(
        cls, name: str, metadata: Mapping[str, Any], options: SlideOptions
    ) -> "Header":
        """From large-image's `getMetadata`, which is also Girder's `GET /item/ID/tiles`."""
        across, down = (1000 * (metadata.get(key) or 0) for key in ("mm_x", "mm_y"))
        header = cls(
            name=name,
            width_px=metadata["sizeX"],
            height_px=metadata["sizeY"],
            known_mpp=None,
            frames=len(metadata.get("frames") or [None]),
            downsamples=tuple(2**level for level in range(metadata["levels"])),
        )
        return header.settled((across, down), options)

    def settled(self, sides_um: tuple[float, float], options: SlideOptions) -> "Header":
        """With its scale and frame, from the user's options and a pixel's sides in the file."""
        (across, down), remarks = sides_um, list[tuple[str, float]]()
        mpp = options.force_mpp or (across if is_believable(across) else options.mpp)
        is_stated = not options.force_mpp and is_believable(across) and is_believable(down)
        if is_stated and _gap(across, down) > SAME_MPP:
            mpp = math.sqrt(across * down)
            remark = (
                f"The pixels of {self.name} are {across:.4g} × {down:.4g} µm. Areas allow for "
                "that, but the tissue is seen stretched. Check the scanner's calibration."
            )
            remarks.append((remark, _gap(across, down)))
        if mpp and options.mpp and _gap(mpp, options.mpp) > SAME_MPP:
            remark = (
                f"--mpp {options.mpp:g} was not used for {self.name}, whose pixel size is given as "
                f"{mpp:.4g} µm. To overrule a header, use --force-mpp or slides.csv."
            )
            remarks.append((remark, 0 if options.force_mpp else _gap(mpp, options.mpp)))
        return replace(
            self,
            known_mpp=mpp,
            chosen_frame=options.frame,
            remarks=(*self.remarks, *(remark for remark, _ in remarks)),
            mpp_doubt=next((remark for remark, gap in remarks if gap > DOUBTFUL_MPP), None),
        )

    @property
    def stem(self) -> str:
        return stem_of(self.name)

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


def is_believable(mpp: float) -> bool:
    return MPP_RANGE[0] <= mpp <= MPP_RANGE[1]


def _gap(first: float, second: float) -> float:
    return abs(first - second) / min(first, second)


class Slide(Protocol):
    """A slide in a local file or on a server. It may be read from several threads at once."""

    @property
    def header(self) -> Header: ...

    @property
    def fingerprint(self) -> str:
        """Text that changes whenever the pixels do. From any @ on, it also differs in a copy."""

    def read(self, box: Box, downsample: int) -> NDArray[Any]:
        """(row, column, band) as stored, for a `box` inside `header.level_box(downsample)`."""


def content_key(slide: Slide) -> str:
    """What a slide shares with its copies. Unlike a fingerprint, it can miss a late change."""
    return slide.fingerprint.partition("@")[0]


def require_color(bands: int, dtype: np.dtype[Any], slide_name: str) -> None:
    if bands not in (3, 4) or dtype not in (np.uint8, np.uint16):
        raise SlideError(
            f"{slide_name} is not an 8- or 16-bit colour image: it has {bands} band(s) of {dtype}. "
            "Greyscale and fluorescence cannot be mapped; use an H&E scan. If its colours are "
            "stored as three grey channels, convert it to RGB, as with `raw2ometiff --rgb`."
        )


def as_rgb(stored: NDArray[Any], slide_name: str, blank: int = 255) -> Pixels:
    """8-bit colour, with whatever is transparent turned to the grey level `blank`."""
    require_color(stored.shape[2], stored.dtype, slide_name)
    pixels = (stored >> 8).astype(np.uint8) if stored.dtype == np.uint16 else stored
    if pixels.shape[2] == 3:
        return pixels
    return np.where(pixels[..., 3:] < 128, np.uint8(blank), pixels[..., :3])
