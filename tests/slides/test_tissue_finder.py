"""The tissue finder, on generated tissue with casts, ink and fat, and on real pictures."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from svgpcr.grid import Box, Grid
from svgpcr.simulate.slide import generate_slide
from svgpcr.slides.local import LocalSlide
from svgpcr.slides.prepared import Inspection, inspect
from svgpcr.slides.stain import lab_statistics
from svgpcr.slides.tissue_finder import find_tissue, find_tissue_by_fixed_colors
from tests.maps.helpers import resized, save
from tests.slides.writers import pages, scale

MPP, GLASS, SIDE = 2.0, 242, 640
PIECE = np.s_[200:440, 360:600]
PIECE_PX = 240**2


@pytest.fixture(scope="module")
def piece():
    generated = generate_slide(1024, 1024, 0.5, seed=5)
    left, top = np.array(np.nonzero(generated.truth)).mean(axis=1).astype(int)[::-1] - 160
    square = resized(generated.pixels[top : top + 320, left : left + 320], 0.25)
    return np.pad(square, [(0, 160), (0, 160), (0, 0)], "symmetric")


@pytest.fixture
def scene(piece):
    pixels = np.full((SIDE, SIDE, 3), GLASS, float)
    pixels[PIECE] = piece
    return pixels


@pytest.fixture
def slide_of(tmp_path):
    def make(pixels, mpp=MPP):
        return LocalSlide(save(tmp_path / "s.tiff", pixels.clip(0, 255).astype(np.uint8), mpp))

    return make


def found(slide):
    """(row, column) in base pixels."""
    return find_tissue(slide)[0].on(Grid(1), Box(*slide.header.bounds))


def noise(deviation, blur=None):
    grain = np.random.default_rng(0).normal(size=(SIDE, SIDE))
    grain = cv2.GaussianBlur(grain, (0, 0), blur) if blur else grain
    return (deviation * grain / grain.std())[..., None]


CASTS = (240, 222, 238), (222, 208, 242), (212, 224, 244), (244, 238, 205), (180, 200, 196)


@pytest.mark.parametrize("grain", [0, 4])
@pytest.mark.parametrize("glass", CASTS)
def test_a_cast_changes_neither_the_area_nor_the_stain(slide_of, scene, glass, grain):
    plain = inspect(slide_of(scene * max(glass) / GLASS))
    tinted = inspect(slide_of(scene * glass / GLASS + noise(grain)))
    assert tinted.glass.color == pytest.approx(glass, abs=1)
    assert tinted.tissue.area_px == pytest.approx(PIECE_PX, rel=0.03)
    means = [lab_statistics(each.stain.pixels).mean for each in (plain, tinted)]
    assert means[1] == pytest.approx(means[0], abs=0.02)


@pytest.mark.parametrize("padding", [0, 255])
def test_padding_is_not_taken_for_the_glass(slide_of, scene, padding):
    pixels = scene * CASTS[0] / GLASS
    pixels[:, :320] = padding
    assert found(slide_of(pixels)).sum() == pytest.approx(PIECE_PX, rel=0.03)


def test_blank_tinted_glass_has_no_tissue(slide_of):
    assert not found(slide_of(np.array(CASTS[0]) + noise(3))).any()


INKS = {
    "red": (205, 40, 60),
    "orange": (240, 130, 40),
    "purple": (110, 45, 150),
    "blue": (40, 80, 190),
    "pale blue": (130, 180, 225),
    "green": (40, 140, 100),
    "black": (62, 42, 60),
}


@pytest.mark.parametrize(("width_px", "blur_px"), [(135, 0.5), (60, 2), (150, 15)])
@pytest.mark.parametrize("ink", INKS)
def test_a_pen_stroke_on_glass_is_left_out(slide_of, scene, ink, width_px, blur_px):
    stroke = cv2.line(np.zeros((SIDE, SIDE)), (110, 90), (200, 700), 1, width_px)
    share = cv2.GaussianBlur(stroke, (0, 0), blur_px)[..., None]
    tissue, _ = find_tissue(slide_of(scene * (1 - share) + share * (INKS[ink] + noise(6, blur=2))))
    assert tissue.area_px == pytest.approx(PIECE_PX, rel=0.03)
    assert tissue.ink_px > 0.8 * stroke.sum()


@pytest.mark.parametrize("ink", ["red", "purple"])
def test_ink_takes_little_of_the_tissue_that_it_touches(slide_of, scene, ink):
    scene[:, 230:360] = INKS[ink]
    assert found(slide_of(scene)).sum() == pytest.approx(PIECE_PX, rel=0.06)


@pytest.mark.parametrize(
    ("cell", "between"),
    [
        ((200, 35, 55), (235, 130, 150)),
        ((60, 30, 120), (170, 120, 200)),
        ((100, 120, 170), (190, 200, 220)),
    ],
    ids=["blood", "lymphocytes", "hematoxylin alone"],
)
def test_a_sheet_of_cells_in_the_colour_of_ink_is_tissue(slide_of, cell, between):
    rows, columns = np.indices((SIDE, SIDE)) % 8 - 3.5
    sheet = np.where((np.hypot(rows, columns) < 3.6)[..., None], cell, between)
    assert found(slide_of(sheet, mpp=1)).all()


@pytest.mark.parametrize("color", [(235, 165, 205), (222, 120, 165)])
def test_colloid_is_tissue(slide_of, scene, color):
    scene[100:500, 50:300] = color
    assert found(slide_of(scene))[105:495, 55:295].all()


def fat(side_px, color, glass=GLASS):
    """Cells of 90 µm with walls of 1 µm, at 1 µm/px."""
    pixels = np.full((side_px, side_px, 3), glass, np.uint8)
    cells, random = cv2.Subdiv2D((-200, -200, 2000, 2000)), np.random.default_rng(0)
    for place in np.ndindex(side_px // 90 + 3, side_px // 90 + 3):
        cells.insert(tuple(90 * (np.array(place) - 1) + random.uniform(-25, 25, 2)))
    outlines = [
        each.clip(-3000, 3000).astype(np.int32) for each in cells.getVoronoiFacetList([])[0]
    ]
    return cv2.polylines(pixels, outlines, True, color)


@pytest.mark.parametrize("glass", [GLASS, 255])
def test_fat_with_thin_walls_is_tissue(slide_of, glass):
    pixels = fat(800, (225, 160, 200), glass)
    assert found(slide_of(pixels, mpp=1)).mean() > 0.95
    pixels[:, 400:] = glass
    mask = found(slide_of(pixels, mpp=1))
    assert mask[:, :300].mean() > 0.95
    assert not mask[:, 410:].any()


def test_fat_is_found_though_jpeg_drops_the_colour_of_its_walls(tmp_path):
    settings = {"compression": "jpeg", "compressionargs": {"level": 70}, **scale(1)}
    path = pages(tmp_path / "s.tiff", fat(800, (225, 160, 200)), (1, 4), **settings)
    assert found(LocalSlide(path)).mean() > 0.95


def test_scratches_fibres_and_dust_are_not_fat(slide_of):
    pixels = fat(800, (20, 20, 20))
    assert not found(slide_of(pixels, mpp=1)).any()
    pixels[:] = GLASS
    pixels[300, 50:700] = 225, 160, 200
    pixels[:, [500, 540]] = 170
    pixels[20::40, 20::40] = 120, 60, 100
    assert not found(slide_of(pixels, mpp=1)).any()


def test_mottled_grey_ink_is_not_fat(slide_of, scene):
    scene[:, 50:250] = (95 + noise(6, blur=2))[:, 50:250]
    assert found(slide_of(scene)).sum() == pytest.approx(PIECE_PX, rel=0.03)


def test_a_narrow_margin_of_glass_is_not_a_lumen(slide_of, piece):
    pixels = np.pad(piece, [(12, 12), (12, 12), (0, 0)], constant_values=GLASS)
    assert found(slide_of(pixels)).sum() == pytest.approx(PIECE_PX, rel=0.03)


def test_a_large_lumen_is_tissue_only_when_asked_for(slide_of, scene):
    scene[250:390, 410:550] = GLASS
    tissue, _ = find_tissue(slide_of(scene))
    assert tissue.area_px == pytest.approx(PIECE_PX - 140**2, rel=0.04)
    assert tissue.with_lumina().area_px == pytest.approx(PIECE_PX, rel=0.03)


def test_the_finder_of_format_1_knows_no_cast(slide_of, scene):
    tissue, glass = find_tissue_by_fixed_colors(slide_of(scene * CASTS[0] / GLASS))
    assert tissue.area_px == SIDE**2
    assert len(set(glass.color)) == 1


def test_an_inspection_survives_the_cache(slide_of, scene):
    scene[:, :100] = INKS["green"]
    made = inspect(slide_of(scene * CASTS[0] / GLASS))
    stored = Inspection.from_bytes(made.to_bytes())
    assert (stored.glass, stored.stain.fingerprint) == (made.glass, made.stain.fingerprint)
    assert stored.tissue.ink_px == made.tissue.ink_px > 0


@pytest.mark.parametrize(
    ("name", "ink", "tissue"),
    [
        ("tcga-red-pen", np.s_[200:320, 60:140], np.s_[150:330, 260:]),
        ("tcga-green-pen", np.s_[450:, 190:280], np.s_[:, np.r_[:160, 520:754]]),
    ],
)
def test_real_ink_is_left_out(slide_of, data, name, ink, tissue):
    mask = found(slide_of(np.asarray(Image.open(data / "ink" / f"{name}.jpg")), mpp=4))
    assert mask[ink].mean() < 0.02
    assert mask[tissue].mean() > 0.99


@pytest.mark.parametrize("name", ["A0D2", "A1G6"])
def test_real_tissue_with_no_glass_is_all_kept_even_out_of_focus(slide_of, data, name):
    pixels = resized(tifffile.imread(data / "bcss" / "slides" / f"{name}.tiff"), 0.15)
    assert found(slide_of(pixels)).mean() > 0.999
    assert found(slide_of(cv2.GaussianBlur(pixels, (0, 0), 2))).mean() > 0.995
