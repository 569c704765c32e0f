"""How a slide's contrast is spread over fine and coarse detail, which shows its focus and scale.

A patch's profile is the log ratio of the contrast in each octave to that in the next finer one.
It does not depend on the strength of the stain. Blur raises its first values, and a wrong pixel
size shifts it along. No network is involved.
"""

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from svgpcr.grid import Box, Grid
from svgpcr.slides.pixels import ScaledSlide, readers
from svgpcr.slides.slide import Pixels, Slide
from svgpcr.slides.tissue import TissueMask

DETAIL_MPP = 0.5
PATCH_PX = 128
PATCHES = 24
OCTAVES = 5
PROFILE_LENGTH = 2 * (OCTAVES - 1)
"""For red, which hematoxylin absorbs, and then for green, which both stains do."""
SAMPLES = 4
"""Each way, to tell how much of a patch is tissue."""


def patch_centres(
    slide: Slide, tissue: TissueMask, region: BaseGeometry | None = None
) -> NDArray[np.float64]:
    """(patch, xy) in base pixels: patches of tissue, spread over the slide or over `region`."""
    header = slide.header
    grid = Grid(PATCH_PX * DETAIL_MPP / header.mpp)
    rows, columns = int(header.height_px / grid.cell_px), int(header.width_px / grid.cell_px)
    if not rows * columns:
        return np.empty((0, 2))
    samples = tissue.on(Grid(grid.cell_px / SAMPLES), Box(0, 0, columns, rows).scaled(SAMPLES))
    is_tissue = samples.reshape(rows, SAMPLES, columns, SAMPLES).mean(axis=(1, 3)) >= 0.75
    centres = grid.to_base(np.argwhere(is_tissue)[:, ::-1].astype(float) + 0.5)
    if region is not None:
        centres = centres[shapely.contains_xy(region, *centres.T)]
    return centres[np.sort(np.random.default_rng(0).permutation(len(centres))[:PATCHES])]


def read_patches(slide: Slide, centres: NDArray[np.float64], zoom: float = 1) -> list[Pixels]:
    """With a `zoom`, they are as if the slide's pixel size were given that many times too large."""
    scaled = ScaledSlide(slide, DETAIL_MPP / (zoom * slide.header.mpp))
    corners = (scaled.grid.to_cells(centres) - PATCH_PX / 2).round().astype(int).tolist()
    boxes = [Box(0, 0, PATCH_PX, PATCH_PX).moved(*corner) & scaled.box for corner in corners]
    return list(readers().map(scaled.resample, boxes))


def profiles_of(patches: list[Pixels], blur_um: float = 0) -> NDArray[np.float64]:
    """(patch, value). `blur_um` is the deviation of a Gaussian blur that is applied first."""
    found = np.empty((len(patches), PROFILE_LENGTH))
    for profile, patch in zip(found, patches, strict=True):
        seen = cv2.GaussianBlur(patch, (0, 0), blur_um / DETAIL_MPP) if blur_um else patch
        level, contrast = cv2.log(seen[..., :2].astype(np.float32) + 10), []
        for _ in range(OCTAVES):
            coarser = cv2.pyrDown(level)
            band = cv2.absdiff(level, cv2.pyrUp(coarser, dstsize=level.shape[1::-1]))
            contrast.append(cv2.mean(band)[:2])
            level = coarser
        profile[:] = np.diff(np.log(np.add(contrast, 1e-5)), axis=0).T.ravel()
    return found
