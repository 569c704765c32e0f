"""Labels tinted and outlined over a picture of the slide, with a legend and a scale bar."""

import io
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont

from svgpcr.grid import Bounds
from svgpcr.maps.areas import UNCLASSIFIED, LabelTiles
from svgpcr.slides.pixels import thumbnail
from svgpcr.slides.slide import Pixels, Slide

OVERLAY_PX = 1536
OPACITY = 0.35
STRIPE_PX = 8
"""The period of the stripes on unclassified tissue. A class may have any colour, but no pattern."""
NARROWEST_PX = 360
LONGEST_NAME = 40
SHADES = (
    ("#8c8c8c", "#1a1a1a"),
    ("#b15cff", "#4b0099"),
    ("#00f0e0", "#00665f"),
    ("#c4ff4d", "#4d7000"),
)
CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def palette(colors: Sequence[str]) -> NDArray[np.uint8]:
    """(label, RGB): white for 0, `colors` from 1 on, and black for every label above them."""
    names = ["#ffffff", *colors, *["#000000"] * (255 - len(colors))]
    return np.array([ImageColor.getrgb(name)[:3] for name in names], np.uint8)


def shades_unlike(colors: Iterable[str]) -> tuple[str, str]:
    """A light and a dark shade of one hue, as far from all of `colors` as any that we have."""
    taken = [ImageColor.getrgb(color)[:3] for color in colors]
    return max(
        SHADES,
        key=lambda pair: min(math.dist(ImageColor.getrgb(a), b) for a in pair for b in taken),
    )


def tinted(pixels: Pixels, labels: NDArray[np.uint8], colors: Sequence[str]) -> Pixels:
    """Label i + 1 is tinted and outlined in `colors[i]`, and unclassified tissue is striped."""
    solid = palette(colors).take(labels, axis=0)
    blend = cv2.addWeighted(pixels, 1 - OPACITY, solid, OPACITY, 0)
    phase = np.add.outer(*map(np.arange, labels.shape))[labels == UNCLASSIFIED, None] % STRIPE_PX
    blend[labels == UNCLASSIFIED] = np.select(
        [phase < 2, phase < 4], [np.uint8(0), np.uint8(255)], pixels[labels == UNCLASSIFIED]
    )
    blend = cv2.copyTo(solid, cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, CROSS), blend)
    return np.asarray(cv2.copyTo(blend, labels, pixels.copy()), np.uint8)


def overlay(
    pixels: Pixels, labels: NDArray[np.uint8], colors: Mapping[str, str], um_per_px: float
) -> Pixels:
    """The tinted picture, above a white strip with the scale bar and the legend."""
    height, picture_px = labels.shape
    width = max(picture_px, NARROWEST_PX)
    text_px = max(13, width // 55)
    strip = _key(width, text_px, colors, um_per_px, longest_bar_px=picture_px / 4)
    whole = np.full((height + len(strip), width, 3), 255, np.uint8)
    whole[:height, :picture_px] = tinted(pixels, labels, list(colors.values()))
    whole[height:] = strip
    return whole


def draw_overlay(
    slide: Slide, bounds: Bounds, tiles: LabelTiles, colors: Mapping[str, str], mpp: float
) -> Pixels:
    """The overlay of the part of `slide` within `bounds`."""
    pixels, picture_grid = thumbnail(slide, bounds, OVERLAY_PX)
    parts, grid = tiles
    centres = picture_grid.to_base(np.arange(max(pixels.shape))[:, None] + np.array([0.5, 0.5]))
    columns, rows = np.floor(grid.to_cells(centres)).astype(int).T
    height, width = pixels.shape[:2]
    labels = np.zeros((height, width), np.uint8)
    for box, part in parts:
        down = slice(*rows[:height].searchsorted([box.top, box.bottom]))
        across = slice(*columns[:width].searchsorted([box.left, box.right]))
        labels[down, across] = part[np.ix_(rows[down] - box.top, columns[across] - box.left)]
    return overlay(pixels, labels, colors, picture_grid.cell_px * mpp)


def scale_bar_um(longest_um: float) -> float:
    """The greatest length up to `longest_um` that is 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(longest_um))
    return max(step * power for step in (1, 2, 5) if step == 1 or step * power <= longest_um)


def as_png(pixels: Pixels) -> bytes:
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "PNG", compress_level=1)
    return content.getvalue()


def _key(
    width: int, text_px: int, colors: Mapping[str, str], um_per_px: float, longest_bar_px: float
) -> Pixels:
    """Symbols, each followed by its name, in as many lines as they need."""
    bar_um = scale_bar_um(longest_bar_px * um_per_px)
    bar = np.full((text_px, max(1, round(bar_um / um_per_px)), 3), 255, np.uint8)
    bar[text_px // 3 : -text_px // 3] = 0
    entries = [(bar, f"{bar_um:g} µm" if bar_um < 1000 else f"{bar_um / 1000:g} mm")]
    for label, name in [*enumerate(colors, 1), (UNCLASSIFIED, "unclassified")]:
        patch = np.pad(np.full((text_px, 3 * text_px // 2), label, np.uint8), 1)
        under = np.full((*patch.shape, 3), 255, np.uint8)
        swatch = tinted(under, patch, list(colors.values()))[1:-1, 1:-1]
        if label != UNCLASSIFIED:
            swatch[:] = swatch[0, 0]
        entries.append((swatch, name[: LONGEST_NAME - 1] + "…" if name[LONGEST_NAME:] else name))

    font, gap_px = _font(text_px), text_px // 2
    strip = Image.new("RGB", (width, 2 * text_px * len(entries)), "white")
    left, top = gap_px, gap_px
    for symbol, name in entries:
        length_px = symbol.shape[1] + gap_px + round(font.getlength(name))
        if left > gap_px and left + length_px > width:
            left, top = gap_px, top + 3 * gap_px
        strip.paste(Image.fromarray(symbol), (left, top))
        place = left + symbol.shape[1] + gap_px, top + gap_px
        ImageDraw.Draw(strip).text(place, name, "black", font, anchor="lm")
        left += length_px + 3 * gap_px
    return np.asarray(strip)[: top + 3 * gap_px]


@cache
def _font(size_px: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, since Pillow's own has no accents, Greek or Cyrillic."""
    from matplotlib import get_data_path

    return ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size_px)
