"""The tissue finder beside that of 0.1.1: on casts and pen strokes, and on drawn tissue."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import tifffile

from benchmarks.common import DATA
from benchmarks.tissues import TISSUES, splits
from svgpcr.grid import Box, Grid
from svgpcr.options import SlideOptions
from svgpcr.slides.local import LocalSlide
from svgpcr.slides.tissue_finder import find_tissue, find_tissue_by_fixed_colors

FINDERS = {"0.1.1": find_tissue_by_fixed_colors, "now": find_tissue}
GLASS = 244
CASTS = {"pink": (240, 222, 238), "lilac": (222, 208, 242), "blue": (212, 224, 244)}
INKS = {
    "red": (200, 30, 50),
    "violet": (120, 40, 160),
    "blue": (30, 60, 170),
    "green": (30, 130, 80),
    "magenta": (220, 40, 140),
}


def flawed_slides() -> Iterator[tuple[str, np.ndarray]]:
    """A real section at 1 µm/px: clean, under simulated casts, and beside simulated strokes."""
    scan = tifffile.imread(DATA / "slides" / "CMU-1-Small-Region.svs")
    halved = cv2.resize(scan, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    clean = np.pad(halved, [(0, 0), (500, 0), (0, 0)], constant_values=GLASS).astype(float)
    noise = np.random.default_rng(0).normal(size=clean.shape[:2])
    mottle = cv2.GaussianBlur(noise, (0, 0), 3)
    stroke = cv2.line(np.zeros(noise.shape), (150, 100), (300, 1400), (1,), 220)
    share = cv2.GaussianBlur(stroke, (0, 0), 8)[..., None]
    yield "clean", clean
    for name, glass in CASTS.items():
        yield f"{name} glass", clean * glass / GLASS + 3 * noise[..., None]
    for name, color in INKS.items():
        ink = color + 5 * (mottle / mottle.std())[..., None]
        yield f"{name} ink", (1 - share) * clean + share * ink


def flaws(path: Path) -> None:
    print("Area found, as a share of the clean slide's:", *FINDERS)
    areas = {}
    for name, pixels in flawed_slides():
        settings = {"tile": (256, 256), "compression": "jpeg", "compressionargs": {"level": 70}}
        tifffile.imwrite(path, pixels.clip(0, 255).astype(np.uint8), **settings)
        slide = LocalSlide(path, SlideOptions(mpp=1))
        areas[name] = np.array([find(slide)[0].area_px for find in FINDERS.values()])
        print(f"  {name:16}", *(f"{share:.3f}" for share in areas[name] / areas["clean"]))


def drawn_tissue() -> None:
    print("Share of the expert's masks that is kept:", *FINDERS)
    for tissue in TISSUES:
        kept, drawn = np.zeros(len(FINDERS)), 0
        for split in splits(tissue):
            for field in split.test:
                slide, known = LocalSlide(field.image, SlideOptions(mpp=split.mpp)), field.truth > 0
                masks = (find(slide)[0] for find in FINDERS.values())
                kept += [
                    mask.on(Grid(1), Box(0, 0, *known.shape[::-1]))[known].sum() for mask in masks
                ]
                drawn += known.sum()
        print(f"  {tissue:16}", *(f"{share:.4f}" for share in kept / drawn))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        flaws(Path(scratch) / "slide.tiff")
    drawn_tissue()
