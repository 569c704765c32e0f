"""Stain normalisation: statistics taken once for a slide, and a colour map made from them."""

import hashlib
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from svgpcr.slides.macenko import macenko
from svgpcr.slides.pixels import ScaledSlide, readers
from svgpcr.slides.slide import Normaliser, Pixels
from svgpcr.slides.tissue import TissueMask

STAIN_MPP = 0.5
PATCH_PX = 128
PATCHES = 96
SAMPLED_PIXELS = 50_000
HALF_TRUST_MM2 = 0.02
"""With this much tissue, a slide's statistics count as much as the reference's. A scrap of one
tissue would otherwise lose the very colour that shows its class."""

# Reinhard et al. (2001): cone responses, whose logarithms are rotated to nearly independent axes.
RGB_TO_LMS = np.array(
    [[0.3811, 0.5783, 0.0402], [0.1967, 0.7244, 0.0782], [0.0241, 0.1288, 0.8444]]
)
LOG_LMS_TO_LAB = np.array([[1, 1, 1], [1, 1, -2], [1, -1, 0]]) / np.sqrt([[3], [6], [2]])


@dataclass(frozen=True)
class LabStatistics:
    mean: tuple[float, float, float]
    deviation: tuple[float, float, float]


REFERENCE = LabStatistics(mean=(8.74, -0.124, 0.044), deviation=(0.61, 0.11, 0.029))
"""A typical H&E section."""


@dataclass(frozen=True)
class StainSample:
    """Stained pixels from all over a slide's tissue, and how much tissue they speak for."""

    pixels: NDArray[np.uint8]
    """(pixel, RGB)."""
    area_mm2: float

    @property
    def fingerprint(self) -> tuple[str, float]:
        return hashlib.sha256(self.pixels.tobytes()).hexdigest(), self.area_mm2

    @property
    def trust(self) -> float:
        return self.area_mm2 / (self.area_mm2 + HALF_TRUST_MM2) if len(self.pixels) > 100 else 0.0


def sample_stain(scaled: ScaledSlide, tissue: TissueMask, area_mm2: float) -> StainSample:
    """Reads patches spread evenly over the tissue of a slide seen at `STAIN_MPP`."""
    solid = tissue.solid
    ends = np.cumsum(np.count_nonzero(solid, axis=1))
    patches = set()
    for rank in np.unique(_spread(PATCHES) * ends[-1] // 1).astype(int) if ends[-1] else ():
        row = np.searchsorted(ends, rank, side="right")
        column = np.flatnonzero(solid[row])[rank - ends[row]]
        x, y = tissue.grid.to_base(np.array([column + 0.5, row + 0.5]))
        patches.add(scaled.grid.covering((x, y, x, y)).grown(PATCH_PX // 2) & scaled.box)
    stained = readers().map(lambda patch: _stained(scaled.resample(patch)), sorted(patches))
    pixels = np.concatenate([np.empty((0, 3), np.uint8), *stained])
    return StainSample(pixels[:: len(pixels) // SAMPLED_PIXELS + 1].copy(), area_mm2)


def _spread(count: int) -> NDArray[np.float64]:
    """One position in each of `count` equal parts of 0 to 1, never in step with the rows."""
    steps = np.arange(count)
    return np.asarray((steps + steps * (5**0.5 - 1) / 2 % 1) / count)


def _stained(patch: Pixels) -> NDArray[np.uint8]:
    """Every ninth pixel that is neither glass nor ink. Both stains absorb green the most."""
    pixels = patch[::3, ::3].reshape(-1, 3)
    red, green, blue = pixels.astype(int).T
    return np.asarray(pixels[(np.maximum(red, blue) - green >= 15) & (green <= red + 10)])


def lab_statistics(pixels: NDArray[np.uint8]) -> LabStatistics:
    lab = np.log(np.maximum(pixels @ RGB_TO_LMS.T, 1)) @ LOG_LMS_TO_LAB.T
    return LabStatistics(tuple(lab.mean(axis=0)), tuple(lab.std(axis=0)))


def reinhard(source: LabStatistics, target: LabStatistics, trust: float) -> Normaliser:
    """Moves colours of mean and deviation `source` to `target`, by a share `trust` of the way."""
    mean = trust * np.array(source.mean) + (1 - trust) * np.array(target.mean)
    deviation = trust * np.array(source.deviation) + (1 - trust) * np.array(target.deviation)
    # A flat tile has no deviation; the bound keeps its noise from being blown up.
    gain = np.array(target.deviation) / np.maximum(deviation, np.array(target.deviation) / 4)
    shift = np.array(target.mean) - gain * mean
    in_log_lms = LOG_LMS_TO_LAB.T @ np.column_stack([gain[:, None] * LOG_LMS_TO_LAB, shift])
    to_rgb = np.linalg.inv(RGB_TO_LMS)

    def normalise(pixels: Pixels) -> Pixels:
        lms = cv2.transform(pixels.astype(np.float32), RGB_TO_LMS)
        moved = cv2.exp(cv2.transform(cv2.log(np.maximum(lms, 1, out=lms)), in_log_lms))
        rgb = cv2.transform(moved, to_rgb)
        return np.asarray(cv2.convertScaleAbs(np.maximum(rgb, 0, out=rgb)), np.uint8)

    return normalise


def normaliser(method: str, sample: StainSample, reference: LabStatistics) -> Normaliser:
    if method == "none" or not sample.trust:
        return np.asarray
    if method == "reinhard":
        return reinhard(lab_statistics(sample.pixels), reference, sample.trust)
    return macenko(sample.pixels, sample.trust)
