"""Small pictures, as text that a model file can hold and a page can show."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor


def tissue_jpeg(pixels: NDArray[np.uint8]) -> str:
    return _encoded(Image.fromarray(pixels), "JPEG", quality=75)


def labels_png(labels: NDArray[np.uint8], colors: Sequence[str]) -> str:
    """`labels` (row, column) with 0 left clear and i + 1 in `colors[i]`."""
    picture = Image.fromarray(labels)
    picture.putpalette([part for color in ("#000", *colors) for part in ImageColor.getrgb(color)])
    return _encoded(picture, "PNG", transparency=0)


def masked_png(labels: str, by: str) -> str:
    """One `labels_png`, cleared wherever another is clear."""
    picture, mask = (Image.open(io.BytesIO(base64.b64decode(each))) for each in (labels, by))
    picture.paste(0, mask=Image.fromarray(np.asarray(mask) == 0))
    return _encoded(picture, "PNG", transparency=0)


def _encoded(picture: Image.Image, kind: str, **settings: int) -> str:
    content = io.BytesIO()
    picture.save(content, kind, optimize=True, **settings)
    return base64.b64encode(content.getvalue()).decode()
