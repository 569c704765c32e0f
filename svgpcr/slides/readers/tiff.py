"""A TIFF of any plain kind, OME-TIFF among them, read with tifffile."""

import logging
import math
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from svgpcr.grid import Box, Orientation
from svgpcr.slides.readers import tiff_metadata
from svgpcr.slides.readers.reader import RefusalError, Scan
from svgpcr.slides.readers.tiff_level import Level, Page, is_plain_jpeg

SIGNATURES = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
LOSSLESS: set[int] = {COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.ADOBE_DEFLATE}
CUT_SHORT = "is damaged: it is cut short, as when a copy is interrupted. Copy it again."
SMALLEST_SCENE_PX = 4096
"""A smaller picture beside a scan is its label, or a photograph of the glass."""

# What tifffile logs of a damaged file would otherwise be printed beside our own message.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in SIGNATURES


class TiffReader:
    def __init__(self, path: Path, frame: int) -> None:
        tiff = TiffFile(path)
        weakref.finalize(self, tiff.close)
        if not len(tiff.pages):
            raise RefusalError(CUT_SHORT)
        series = max(tiff.series, key=lambda one: _area(one.keyframe))
        self._page = page = series.keyframe
        ome = tiff_metadata.ome_pixels(tiff, page)
        channels = tiff_metadata.color_channels(ome) if page.samplesperpixel == 1 else []
        frames = _frames(series, channels)
        self._stored = {
            downsample: Level(_opened([level.pages[at] for at in frames[frame % len(frames)]]))
            for downsample, level in _pyramid(tiff, series).items()
        }
        self._levels = _with_halves(self._stored)
        self._orientation = Orientation(page.tags.valueof("Orientation", 1))
        width_px, height_px = page.imagewidth, page.imagelength
        across_um, down_um = tiff_metadata.pixel_sides_um(tiff, page, ome)
        if self._orientation.transposes:
            width_px, height_px, across_um, down_um = height_px, width_px, down_um, across_um
        files = {Path(one.parent.filehandle.path) for one in self._stored[1].pages}
        scenes = [one for one in tiff.series if _area(one.keyframe) >= SMALLEST_SCENE_PX**2]
        self.scan = Scan(
            width_px,
            height_px,
            sides_um=(across_um, down_um),
            downsamples=tuple(sorted(self._levels)),
            frames=len(frames),
            bands=len(channels) or _bands(page),
            dtype=np.dtype(page.dtype),
            centre_nm=tiff_metadata.centre_nm(page),
            other_scenes=sum(one is not series for one in scenes) if tiff.is_ome else 0,
            other_files=tuple(sorted(files - {Path(tiff.filehandle.path)})),
        )

    @property
    def has_plain_colors(self) -> bool:
        """Whether decoding gives RGB or grey, with no further conversion."""
        page = self._page
        if page.photometric == PHOTOMETRIC.YCBCR:
            return page.compression == COMPRESSION.JPEG and page.shaped[0] == 1
        return page.photometric <= PHOTOMETRIC.RGB

    def quick_levels(self) -> dict[int, Level]:
        """The levels of an SVS that decode here to the very pixels that OpenSlide gives."""
        return {
            downsample: level
            for downsample, level in self._levels.items()
            if downsample.bit_count() == 1
            and (is_plain_jpeg(level.page) or level.page.compression in LOSSLESS)
        }

    def read(self, box: Box, downsample: int) -> NDArray[Any]:
        if not self.has_plain_colors:
            raise RefusalError(
                f"stores its colours as {PHOTOMETRIC(self._page.photometric).name}, which svgpcr "
                "cannot read in this kind of TIFF. Save it again as RGB."
            )
        whole = Box(0, 0, self.scan.width_px // downsample, self.scan.height_px // downsample)
        stored = self._levels[downsample].read(self._orientation.stored(box, whole))
        return np.ascontiguousarray(self._orientation.upright(stored[..., : self.scan.bands]))


def _opened(pages: Sequence[Page | None]) -> list[Page]:
    """`pages`, checked to be whole, with their files open."""
    found = [page for page in pages if page is not None]
    if len(found) < len(pages):
        raise RefusalError(
            "is damaged, or is one of several files: some of its pages are missing. "
            "Copy it again, with any files that came with it."
        )
    for page in found:
        file = page.parent.filehandle
        file.open()
        file.set_lock(True)
        if np.add(page.dataoffsets, page.databytecounts).max(initial=0) > file.size:
            raise RefusalError(CUT_SHORT)
    return found


def _area(page: TiffPage) -> int:
    return page.imagewidth * page.imagelength


def _bands(page: TiffPage) -> int:
    """A band after red, green and blue counts only if it is alpha. Some writers pad with zeros."""
    is_padded = page.extrasamples[:1] == (EXTRASAMPLE.UNSPECIFIED,)
    if page.photometric == PHOTOMETRIC.PALETTE or (is_padded and page.samplesperpixel == 4):
        return 3
    return page.samplesperpixel


def _frames(series: TiffPageSeries, channels: Sequence[int]) -> list[list[int]]:
    """The pages of each frame: one, or one for each of the `channels` of its colours."""
    pages = np.arange(len(series.pages))
    if not channels:
        return [[page] for page in pages.tolist()]
    pages = pages.reshape(series.shape[: series.axes.index("Y")])
    by_color = np.moveaxis(pages, series.axes.index("C"), -1)[..., channels]
    return list(by_color.reshape(-1, len(channels)).tolist())


def _pyramid(tiff: TiffFile, series: TiffPageSeries) -> dict[int, TiffPageSeries]:
    """The levels by their downsample, up to the first that fits in one tile."""
    base, levels = series.keyframe, dict[int, TiffPageSeries]()
    tiles = max(base.imagewidth / (base.tilewidth or 1), base.imagelength / (base.tilelength or 1))
    coarsest = 2 ** max(0, math.ceil(math.log2(tiles)))
    for level in _candidates(tiff, series):
        page = level.keyframe
        downsample = round(math.sqrt(_area(base) / max(1, _area(page))))
        if (
            downsample <= coarsest
            and 0 <= page.imagewidth - base.imagewidth // downsample <= 1
            and 0 <= page.imagelength - base.imagelength // downsample <= 1
            and (page.samplesperpixel, page.dtype) == (base.samplesperpixel, base.dtype)
            and len(level.pages) == len(series.pages)
        ):
            levels.setdefault(downsample, level)
    return levels


def _candidates(tiff: TiffFile, series: TiffPageSeries) -> Iterator[TiffPageSeries]:
    """Some writers do not flag their reduced pages. In an OME-TIFF, those are other images."""
    yield from series.levels
    for other in () if tiff.is_ome else tiff.series:
        yield from (level for level in other.levels if level.keyframe.is_tiled)


def _with_halves(stored: dict[int, Level]) -> dict[int, Level]:
    """JPEG decodes straight to half its size, and faster, so it also gives each level above it."""
    levels = dict(stored)
    for downsample, level in stored.items():
        if is_plain_jpeg(level.page) and level.page.is_tiled:
            levels.setdefault(2 * downsample, Level(level.pages, shrink=2))
    for downsample, level in levels.items():
        finer = [one for one in stored if stored[one].pages is not level.pages and one < downsample]
        if source := max((one for one in finer if downsample % one == 0), default=0):
            level.finer = stored[source], downsample // source
    return levels
