"""A map as a tiled, pyramidal TIFF that slide viewers open."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray

from svgpcr.grid import Box
from svgpcr.output import written_whole

TILE_PX = 256


def write_pyramid(
    path: Path, planes: Sequence[NDArray[np.uint8]], mpp: float, description: Mapping[str, Any]
) -> None:
    """Lossless, with a page for each of `planes` (row, column[, RGB]), and its levels.

    Levels take every other pixel, since the mean of two labels is no label.
    """
    levels = max(0, int(np.ceil(np.log2(max(planes[0].shape[:2]) / TILE_PX))))
    with written_whole(path) as draft, tifffile.TiffWriter(draft, bigtiff=True) as tiff:
        for plane in planes:
            for level in range(levels + 1):
                step, image = 2**level, plane[:: 2**level, :: 2**level]
                tiles = (
                    np.ascontiguousarray(image[top : top + TILE_PX, left : left + TILE_PX])
                    for top in range(0, image.shape[0], TILE_PX)
                    for left in range(0, image.shape[1], TILE_PX)
                )
                tiff.write(
                    tiles,
                    shape=image.shape,
                    dtype=np.uint8,
                    tile=(TILE_PX, TILE_PX),
                    photometric="rgb" if image.ndim == 3 else "minisblack",
                    compression="zlib",
                    compressionargs={"level": 1},
                    resolution=(1e4 / mpp / step,) * 2,
                    resolutionunit="CENTIMETER",
                    subifds=None if level else levels,
                    subfiletype=int(level > 0),
                    description=None if level else json.dumps(description),
                    metadata=None,
                )


def read_description(path: Path) -> dict[str, Any]:
    with tifffile.TiffFile(path) as tiff:
        return dict(json.loads(tiff.pages.first.description))


def read_tiles(file: Path | BinaryIO) -> Iterator[tuple[Box, NDArray[np.uint8]]]:
    """The first band of the finest level, tile by tile. Past the image's edge, a tile holds 0."""
    with tifffile.TiffFile(file) as tiff:
        for tile, (*_, top, left, _), (_, height, width, _) in tiff.pages.first.segments():
            yield Box(left, top, left + width, top + height), np.asarray(tile)[0, ..., 0]
