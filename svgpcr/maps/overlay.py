"""Labels tinted over a picture of the slide."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ImageColor

from svgpcr.slides.slide import Pixels

UNCLASSIFIED_COLOR = "#808080"
OPACITY = 0.4


def palette(colors: Sequence[str]) -> NDArray[np.uint8]:
    """(label, RGB): white for 0, `colors` from 1 on, and grey for every label above them."""
    names = ["#ffffff", *colors, *[UNCLASSIFIED_COLOR] * (255 - len(colors))]
    return np.array([ImageColor.getrgb(name)[:3] for name in names], np.uint8)


def tinted(pixels: Pixels, labels: NDArray[np.uint8], colors: Sequence[str]) -> Pixels:
    """`pixels` with label i + 1 tinted in `colors[i]`, and label 0 left as it is."""
    blend = cv2.addWeighted(pixels, 1 - OPACITY, palette(colors).take(labels, axis=0), OPACITY, 0)
    return np.asarray(cv2.copyTo(blend, labels, pixels.copy()), np.uint8)
