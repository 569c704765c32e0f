import numpy as np
import pytest

from svgpcr.grid import Box
from svgpcr.simulate.slide import generate_slide, write_slide
from svgpcr.slides.local import LocalSlide


@pytest.fixture(scope="module")
def slide():
    return generate_slide(700, 600, 0.5, seed=0)


def test_every_class_lies_inside_glass(slide):
    shares = np.bincount(slide.truth.ravel()) / slide.truth.size
    assert len(shares) == 4
    assert shares.min() > 0.1
    assert not slide.truth[[0, 0, -1, -1], [0, -1, 0, -1]].any()
    assert np.median(slide.pixels[slide.truth == 0]) > 235


def test_classes_are_textured_so_that_a_shift_would_show(slide):
    for label in (1, 2, 3):
        assert slide.pixels[slide.truth == label, 1].std() > 15


def test_a_seed_fixes_the_slide_and_another_changes_the_stain(slide):
    assert np.array_equal(generate_slide(700, 600, 0.5, seed=0).pixels, slide.pixels)
    others = [generate_slide(400, 400, 0.5, seed) for seed in range(1, 5)]
    greens = [np.median(other.pixels[other.truth == 1, 1]) for other in others]
    assert np.ptp(greens) > 10


def test_a_written_slide_keeps_its_pixels_scale_and_pyramid(slide, tmp_path):
    write_slide(tmp_path / "a.tiff", slide.pixels, 0.263)
    read = LocalSlide(tmp_path / "a.tiff")
    assert read.header.mpp == pytest.approx(0.263, rel=1e-3)
    assert read.header.downsamples[:2] == (1, 2)
    pixels = read.read(Box(0, 0, 700, 600), 1)[..., :3]
    assert np.abs(pixels.astype(int) - slide.pixels).mean() < 4
