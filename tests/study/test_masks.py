"""Masks of every numeric type and in colours are read rightly, or refused with the cause."""

from io import BytesIO

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.annotations.writers import image

CODES = np.zeros((120, 150), np.uint8)
CODES[:50, :50], CODES[10:30, 10:30] = 2, 1
AREAS = {"tumor": 40_000, "stroma": 210_000}
COLORS = np.array([[0, 0, 0], [255, 0, 0], [0, 128, 0]], np.uint8)


@pytest.fixture
def study(study):
    study.write("classes.csv", "label,code,color\ntumor,1,#ff0000\nstroma,2,#008000\n")
    study.write("svgpcr.yaml", "mask_downsample: 10")
    return study


def tiff(values, **settings):
    content = BytesIO()
    tifffile.imwrite(content, values, **settings)
    return content.getvalue()


def paletted(indices, colors, **settings):
    picture, content = Image.fromarray(np.asarray(indices, np.uint8)), BytesIO()
    picture.putpalette(np.asarray(colors, np.uint8).tobytes())
    picture.save(content, "PNG", **settings)
    return content.getvalue()


ON_NOTHING = np.array([[9, 9, 9, 0], [255, 0, 0, 255], [0, 128, 0, 255]], np.uint8)
SWAPPED = np.array([0, 2, 1])
TYPES = [
    "uint8",
    "int8",
    "uint16",
    "int16",
    "uint32",
    "int32",
    "int64",
    "uint64",
    "float16",
    "float32",
    "float64",
]
MASKS = {
    **{f"{kind}.tif": tiff(CODES.astype(kind)) for kind in TYPES},
    "nan.tif": tiff(np.where(CODES, CODES, np.nan)),
    "big-endian.tif": tiff(CODES.astype(np.uint16), byteorder=">"),
    "white is zero.tif": tiff(CODES, photometric="miniswhite"),
    "tiled.tif": tiff(CODES, tile=(32, 32), compression="lzw"),
    "turned.tif": tiff(CODES.T, extratags=[(274, "H", 1, 5)]),
    "planar colours.tif": tiff(COLORS[CODES].transpose(2, 0, 1), photometric="rgb"),
    "16-bit colours.tif": tiff(COLORS[CODES].astype(np.uint16) * 257),
    "8-bit colours in 16.tif": tiff(COLORS[CODES].astype(np.uint16)),
    "colours.png": image(COLORS[CODES]),
    "colours on white.png": image(np.where(CODES[..., None], COLORS[CODES], np.uint8(255))),
    "colours on nothing.png": image(ON_NOTHING[CODES]),
    "grey as colour.png": image(CODES, "RGB"),
    "red band.png": image(np.dstack([CODES, 0 * CODES, 0 * CODES])),
    "any palette.png": paletted(CODES, [[9, 9, 9], [1, 200, 3], [200, 2, 90]]),
    "swapped palette.png": paletted(SWAPPED[CODES], COLORS[SWAPPED]),
    "transparent palette.png": paletted(2 - CODES, [*COLORS[:0:-1], [7, 70, 7]], transparency=2),
}


@pytest.mark.parametrize("name", MASKS)
def test_each_kind_of_mask_gives_the_same_areas(study, name):
    study.write(f"annotations/a/s{name[-4:]}", MASKS[name])
    assert study.areas() == AREAS
    assert ("the colours were followed" in study.warnings()) == name.startswith(("swap", "transp"))


@pytest.mark.parametrize("values", [CODES == 1, 255 * (CODES == 1).astype(np.uint8)])
def test_white_is_zero_does_not_swap_a_binary_mask(study, values):
    study.write("classes.csv", f"label,code\nstroma,0\ntumor,{int(values.max())}\n")
    study.write("annotations/a/s.tif", tiff(values, photometric="miniswhite"))
    assert study.areas() == {"tumor": 40_000, "stroma": 1_760_000}


IS_TUMOR = (CODES == 1).astype(np.uint8)
BLACK_AND_WHITE = [[0, 0, 0], [255, 255, 255]]


@pytest.mark.parametrize(
    "content",
    [
        paletted(IS_TUMOR, BLACK_AND_WHITE),
        paletted(IS_TUMOR, BLACK_AND_WHITE[::-1]),
        tiff(np.dstack([IS_TUMOR, 0 * CODES, 0 * CODES]).astype(np.uint16)),
    ],
    ids=["palette", "inverted palette", "16-bit red band"],
)
def test_the_class_of_code_0_does_not_swallow_a_binary_mask(study, content):
    study.write("classes.csv", "label,code\nstroma,0\ntumor,1\n")
    study.write("annotations/a/s.png", content)
    assert study.areas() == {"tumor": 40_000, "stroma": 1_760_000}
    study.write("annotations/a/s.png", image(255 * IS_TUMOR, "RGB"))
    assert "value 255" in study.error()


@pytest.mark.parametrize("pixel", [(0, 0, 0), (255, 255, 255), (255, 255, 255, 0)])
def test_a_blank_mask_has_no_votes(study, pixel):
    study.write("annotations/a/s.png", image(np.tile(np.uint8(pixel), (120, 150, 1))))
    assert study.areas() == {}


def test_a_mask_of_full_size_is_read_beside_reduced_ones(study):
    study.write("annotations/a/s.png", image(CODES))
    study.write("annotations/b/s.png", image(CODES.repeat(10, 0).repeat(10, 1)))
    assert study.areas("a") == study.areas("b") == AREAS


ONE_HOT = np.stack([CODES == 1, CODES == 2]).astype(np.uint8)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (tiff(ONE_HOT), "2 pages or channels"),
        (tiff(ONE_HOT, imagej=True), "2 pages or channels"),
        (tiff(np.dstack(ONE_HOT), photometric="minisblack", planarconfig="contig"), "2 pages"),
        (image(np.dstack([code == CODES for code in range(4)]).astype(np.uint8)), "a channel"),
        (image(np.dstack([0 * CODES, 255 * IS_TUMOR])), "only in its transparency"),
        (tiff(CODES, compression="jpeg"), "JPEG compression"),
        (tiff(COLORS[CODES] / 256, photometric="rgb"), "is in colour"),
        (tiff(255 - CODES), "value 253"),
        (tiff(CODES / 2), "value 0.5"),
        (tiff(-CODES.astype(np.int16)), "value -2"),
        (tiff(COLORS[CODES] // 2), "colour #004000"),
        (tiff(CODES[::2, ::2]), "must share one scale"),
        (tiff(CODES[:60]), "must cover its whole slide"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubtful_mask_is_refused_with_the_cause(study, content, cause):
    study.write("annotations/a/s.tif", content)
    assert cause in study.error()


def test_a_tiff_whose_pages_run_in_a_circle_is_not_followed_for_ever(study):
    content = bytearray(tiff(CODES, metadata=None))
    pointer = 10 + 12 * content[8]
    content[pointer : pointer + 4] = content[4:8]
    study.write("annotations/a/s.tif", bytes(content))
    assert study.areas() == AREAS
