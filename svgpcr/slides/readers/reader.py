"""What every reader of a slide's file offers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from svgpcr.grid import Box


class RefusalError(Exception):
    """A known reason why a file cannot be read. Its text follows the file's name in a message."""


@dataclass(frozen=True)
class Scan:
    """What a file says of itself. `Header` explains the fields that the two share."""

    width_px: int
    height_px: int
    sides_um: tuple[float, float] = (0.0, 0.0)
    """A pixel's width and height; 0 where they are not given."""
    downsamples: tuple[int, ...] = (1,)
    frames: int = 1
    bands: int = 3
    dtype: np.dtype[Any] = field(default_factory=lambda: np.dtype(np.uint8))
    origin_px: tuple[int, int] = (0, 0)
    centre_nm: tuple[float, float] | None = None
    """The middle of the scan, from the middle of the glass."""
    other_scenes: int = 0
    """How many further scans of tissue the file holds."""
    other_files: tuple[Path, ...] = ()
    """Those that the file refers to for some of its pixels."""


class Reader(Protocol):
    @property
    def scan(self) -> Scan: ...

    def read(self, box: Box, downsample: int) -> NDArray[Any]:
        """As `Slide.read`."""
