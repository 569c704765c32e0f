"""The ways in which people draw, each as a function from a true mask to a drawn one.

Mistakes come in blobs, in whole structures and along borders, as people's do, so neighbouring
votes are far from independent. The first class is the one of interest, such as tumor.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from svgpcr.simulate.noise import Field, smooth_noise

Mask = NDArray[np.uint8]
"""(row, column): 0 where there is nothing to draw, i + 1 on class i."""


@dataclass(frozen=True)
class Tissue:
    """What a person looks at, and the source of her choices and slips."""

    truth: Mask
    n_classes: int
    step_um: float
    """The side of one of `truth`'s cells."""
    random: np.random.Generator
    blob_um: float
    """The sigma of the blurred noise from which lapses are cut."""
    border_um: float
    """How far a careful person's borders are smoothed and shifted."""

    def blobs(self) -> Field:
        return smooth_noise(self.random, self.truth.shape, self.blob_um / self.step_um)

    def nearness(self, sigma_um: float) -> list[Field]:
        """For each class, its share of the tissue around every cell."""
        planes = (np.float32(self.truth == label + 1) for label in range(self.n_classes))
        return [
            np.asarray(cv2.GaussianBlur(np.asarray(plane), (0, 0), sigma_um / self.step_um))
            for plane in planes
        ]

    def on_tissue(self, labels: NDArray[np.integer]) -> Mask:
        """Classes counted from 0 as a mask."""
        return np.where(self.truth > 0, labels + 1, 0).astype(np.uint8)


Style = Callable[[Tissue], Mask]


def exact(tissue: Tissue) -> Mask:
    return tissue.truth


def careful(tissue: Tissue) -> Mask:
    """Fills her regions. Her borders are a few µm off."""
    rows, columns = np.indices(tissue.truth.shape, dtype=np.float32)
    shift = tissue.border_um / tissue.step_um / 2
    shifted = columns + shift * tissue.blobs(), rows + shift * tissue.blobs()
    nearness = [
        cv2.remap(near, *shifted, cv2.INTER_LINEAR) + 1e-3 * near
        for near in tissue.nearness(tissue.border_um)
    ]
    return tissue.on_tissue(np.argmax(nearness, axis=0))


def coarse(tissue: Tissue) -> Mask:
    """Fills her regions at low zoom, and is generous to the first class."""
    first, *others = tissue.nearness(tissue.random.uniform(15, 35))
    return tissue.on_tissue(np.argmax([1.5 * first, *others], axis=0))


def dabs(tissue: Tissue) -> Mask:
    """Puts about 12 small discs of each class on a mm², well inside it."""
    random, drawn = tissue.random, np.zeros_like(tissue.truth)
    area_mm2 = np.count_nonzero(tissue.truth) * (tissue.step_um / 1000) ** 2
    for label in range(1, tissue.n_classes + 1):
        depth = ndimage.distance_transform_edt(np.pad(tissue.truth == label, 1))[1:-1, 1:-1]
        for radius in random.uniform(12, 30, random.poisson(12 * area_mm2)) / tissue.step_um:
            if len(places := np.argwhere(depth > radius + 1)):
                row, column = random.choice(places).tolist()
                cv2.circle(drawn, (column, row), round(radius), (label,), cv2.FILLED)
    return drawn


def beds(tissue: Tissue) -> Mask:
    """Outlines only the first class, as whole beds with all that lies between their parts."""
    reach = tissue.random.uniform(40, 80) / tissue.step_um
    margin = int(reach) + 2
    grown = ndimage.distance_transform_edt(np.pad(tissue.truth != 1, margin, constant_values=True))
    closed = ndimage.distance_transform_edt(grown <= reach) > reach
    bed = ndimage.binary_fill_holes(closed)[margin:-margin, margin:-margin]
    return np.asarray(bed & (tissue.truth > 0) & (tissue.truth == 1).any(), np.uint8)


def one_class(label: int) -> Style:
    """Outlines a single class, exactly."""
    return lambda tissue: np.where(tissue.truth == label + 1, tissue.truth, np.uint8(0))


def renames(names: Mapping[int, int]) -> Style:
    """Draws with care, but always calls some classes by another's name."""

    def draw(tissue: Tissue) -> Mask:
        said = [0, *(names.get(label, label) + 1 for label in range(tissue.n_classes))]
        return np.array(said, np.uint8)[careful(tissue)]

    return draw


def lapses(rate: float, favourite: int | None = None) -> Style:
    """Paints a share `rate` of the tissue without looking: as `favourite`, or at random."""

    def draw(tissue: Tissue) -> Mask:
        outlined = careful(tissue)
        guessed = np.argmax([tissue.blobs() for _ in range(tissue.n_classes)], axis=0)
        painted = tissue.on_tissue(guessed if favourite is None else 0 * guessed + favourite)
        lapse = tissue.blobs()
        return np.where(lapse < np.quantile(lapse[tissue.truth > 0], rate), painted, outlined)

    return draw


def mistakes(rate: float, favourite: int | None = None) -> Style:
    """Follows borders, but names a share `rate` of the structures `favourite`, or at random.

    A large structure is judged in zones of about 150 µm.
    """

    def draw(tissue: Tissue) -> Mask:
        random, drawn = tissue.random, careful(tissue)
        seeds = np.ones(drawn.shape, bool)
        count = max(1, round(drawn.size * (tissue.step_um / 150) ** 2))
        seeds.flat[random.choice(drawn.size, count)] = False
        _, nearest = ndimage.distance_transform_edt(seeds, return_indices=True)
        key = np.ravel_multi_index(nearest, drawn.shape)
        for label in range(1, tissue.n_classes + 1):
            key = key + drawn.size * (
                tissue.n_classes * ndimage.label(drawn == label)[0] + label
            ) * (drawn == label)
        structures, structure = np.unique(key, return_inverse=True)
        names = random.integers(tissue.n_classes, size=len(structures))
        wrong = tissue.on_tissue((names if favourite is None else 0 * names + favourite)[structure])
        return np.where((random.random(len(structures)) < rate)[structure], wrong, drawn)

    return draw
