"""A slide that looks like H&E, with a known class at every pixel.

Tumor nests and lymphocyte aggregates lie in fibrous stroma, with glass around them. Two dye
concentrations are painted, then turned into colour by Beer's law with a stain of the slide's own.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray

from svgpcr.output import written_whole
from svgpcr.simulate.noise import Field, smooth_noise
from svgpcr.slides.slide import Pixels

CLASSES = ("tumor", "stroma", "lymphocytes")
COLORS = {"tumor": "#d62728", "stroma": "#2ca02c", "lymphocytes": "#1f77b4"}
GLASS, TUMOR, STROMA, LYMPHOCYTES = range(4)
ABSORBANCE = np.array([[0.65, 0.82, 0.33], [0.10, 0.92, 0.36]])
"""(haematoxylin or eosin, RGB)."""
TILE_PX = 256


@dataclass(frozen=True)
class Generated:
    pixels: Pixels
    truth: NDArray[np.uint8]
    """(row, column): 0 on glass, i + 1 on `classes[i]`."""
    classes: tuple[str, ...] = CLASSES


@dataclass(frozen=True)
class Nuclei:
    """One kind of cell, and how it is scattered."""

    spacing_um: float
    presence: tuple[float, float, float, float]
    """The chance that a site holds one, on glass and on each class."""
    radius_um: float
    elongation: float
    darkness: float


NUCLEI = (
    Nuclei(11.5, (0, 0.88, 0, 0.01), radius_um=4.1, elongation=1.15, darkness=0.62),
    Nuclei(22.0, (0, 0.03, 0.55, 0.3), radius_um=2.6, elongation=2.1, darkness=0.8),
    Nuclei(6.8, (0, 0.012, 0.015, 0.72), radius_um=2.4, elongation=1.05, darkness=1.35),
)


def generate_slide(width_px: int, height_px: int, mpp: float, seed: int) -> Generated:
    """A new piece of tissue, in which every class is present."""
    random = np.random.default_rng(seed)
    shape = height_px, width_px
    truth = _lay_out_tissue(random, shape, mpp)
    fibres, slope = _fibres(random, shape, mpp)
    nuclei = _paint_nuclei(random, truth, slope, mpp)

    grain, mottle = smooth_noise(random, shape, 0.5 / mpp), smooth_noise(random, shape, 3 / mpp)
    haematoxylin = _by_class(truth, (0, 0.2, 0.05, 0.1), mpp) * (1 + 0.25 * mottle)
    haematoxylin += nuclei * (1 + 0.2 * grain)
    eosin = _by_class(truth, (0, 0.36, 0.5, 0.34), mpp) * (1 + 0.1 * grain + 0.12 * mottle)
    eosin += _by_class(truth, (0, 0.02, 0.24, 0.14), mpp) * np.tanh(fibres)
    eosin *= (1 - 0.4 * np.minimum(nuclei, 1)) * (1 + 0.1 * smooth_noise(random, shape, 40 / mpp))

    stain = ABSORBANCE * random.uniform(0.8, 1.25, (2, 1)) + random.normal(0, 0.025, (2, 3))
    density = np.dstack([haematoxylin, eosin]).clip(0) @ stain.astype(np.float32)
    light = random.uniform(240, 247) * np.exp(-density) + grain[..., None]
    return Generated(light.clip(0, 255).astype(np.uint8), truth)


def write_slide(path: Path, pixels: Pixels, mpp: float) -> None:
    """Writes a JPEG-tiled pyramid, as a scanner would, with the pixel size in its header."""
    with written_whole(path) as draft, tifffile.TiffWriter(draft) as tiff:
        for level in range(max(1, (max(pixels.shape) // TILE_PX).bit_length())):
            if level:
                half = max(1, pixels.shape[1] // 2), max(1, pixels.shape[0] // 2)
                pixels = np.asarray(cv2.resize(pixels, half, interpolation=cv2.INTER_AREA))
            tiff.write(
                pixels,
                tile=(TILE_PX, TILE_PX),
                compression="jpeg",
                compressionargs={"level": 90},
                resolution=(1e4 / mpp / 2**level,) * 2,
                resolutionunit="CENTIMETER",
                subfiletype=int(level > 0),
                metadata=None,
            )


def _lay_out_tissue(
    random: np.random.Generator, shape: tuple[int, int], mpp: float
) -> NDArray[np.uint8]:
    def blobs(sigma_um: float) -> Field:
        broad, ragged = (smooth_noise(random, shape, sigma_um / mpp / fine) for fine in (1, 4))
        return broad + 0.15 * ragged

    down, across = (np.linspace(-1, 1, side, dtype=np.float32) ** 4 for side in shape)
    is_tissue = (down[:, None] + across) ** 0.25 + 0.035 * blobs(35) < 0.89
    nests, aggregates = blobs(32), blobs(32)
    is_tumor = nests > np.quantile(nests[is_tissue], 0.62)
    is_dense = aggregates > np.quantile(aggregates[is_tissue & ~is_tumor], 0.66)
    truth = np.select([~is_tissue, is_tumor, is_dense], [GLASS, TUMOR, LYMPHOCYTES], STROMA)
    return truth.astype(np.uint8)


def _fibres(random: np.random.Generator, shape: tuple[int, int], mpp: float) -> tuple[Field, Field]:
    """Collagen, as streaks bent by a smooth warp, and the streaks' slope at every pixel."""
    squeezed = shape[0], shape[1] // 9 + 1
    streaks = smooth_noise(random, squeezed, 0.8 / mpp)
    bend = 26 * smooth_noise(random, shape, 45 / mpp) + 1.6 * smooth_noise(random, shape, 6 / mpp)
    rows, columns = np.indices(shape, dtype=np.float32)
    rows += bend / mpp + random.uniform(-0.7, 0.7) * columns
    fibres = cv2.remap(streaks, columns / 9, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    down, across = np.gradient(rows)
    return np.asarray(fibres, dtype=np.float32), np.degrees(np.arctan2(-across, down))


def _paint_nuclei(
    random: np.random.Generator, truth: NDArray[np.uint8], slope: Field, mpp: float
) -> Field:
    """Haematoxylin in ellipses, on a jittered lattice so that they crowd but rarely pile up."""
    painted = np.zeros(truth.shape, np.float32)
    for kind in NUCLEI:
        spacing_px = kind.spacing_um / mpp
        lattice = np.meshgrid(*(np.arange(0, side, spacing_px) for side in truth.shape))
        sites = np.reshape(lattice, (2, -1)).T
        sites = (sites + random.normal(0, 0.27 * spacing_px, sites.shape)) % truth.shape
        rows, columns = sites.astype(int).T
        kept = random.random(len(sites)) < np.take(kind.presence, truth[rows, columns])
        angles = slope[rows, columns] + random.normal(0, 60 / kind.elongation**3, len(sites))
        sizes, shades = random.lognormal(0, 0.16, (2, len(sites)))
        for (row, column), angle, size, shade in zip(
            sites[kept], angles[kept], sizes[kept], shades[kept], strict=True
        ):
            across_px = 2 * size * kind.radius_um / mpp
            axes = across_px * kind.elongation, across_px / kind.elongation
            outline = (column, row), axes, angle
            cv2.ellipse(painted, outline, (shade * kind.darkness,), cv2.FILLED)
            cv2.ellipse(painted, outline, (shade * (kind.darkness + 0.25),), 1)
    return np.asarray(cv2.GaussianBlur(painted, (0, 0), 0.35 / mpp), dtype=np.float32)


def _by_class(truth: NDArray[np.uint8], values: tuple[float, ...], mpp: float) -> Field:
    """A value for glass and for each class, with soft borders."""
    flat = np.array(values, np.float32)[truth]
    return np.asarray(cv2.GaussianBlur(flat, (0, 0), 1 / mpp), dtype=np.float32)
