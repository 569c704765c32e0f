"""Smooth random fields, from which tissue, textures and mistakes are all cut."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.float32]


def smooth_noise(random: np.random.Generator, shape: tuple[int, ...], sigma: float) -> Field:
    """White noise blurred by `sigma` pixels, with mean 0 and deviation 1.

    It is drawn on a coarse grid, so a wide blur costs no more than a narrow one, and with a
    margin, so that the edges vary as much as the middle.
    """
    step = max(1.0, sigma / 3)
    blur = sigma / step
    margin = math.ceil(3 * blur)
    rows, columns = (math.ceil(side / step) + 2 * margin for side in shape)
    white = random.standard_normal((rows, columns), dtype=np.float32)
    coarse = cv2.GaussianBlur(white, (0, 0), blur)[margin:-margin, margin:-margin]
    field = cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)
    return np.asarray(field * math.sqrt(4 * math.pi) * blur, dtype=np.float32)
