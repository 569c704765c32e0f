import large_image
import numpy as np
import pytest
from PIL import Image

from svgpcr.errors import SlideError
from svgpcr.grid import Box
from svgpcr.options import SlideOptions
from svgpcr.slides.local import LocalSlide
from svgpcr.slides.pixels import ScaledSlide, thumbnail
from tests.maps.helpers import resized, save

NOISE = np.random.default_rng(0).integers(256, size=(1300, 1101, 3), dtype=np.uint8)


def scaled(path, scale=1, **run):
    return ScaledSlide(LocalSlide(path, SlideOptions(**run)), scale)


@pytest.mark.parametrize("name", ["bcss/slides/A0D2.tiff", "slides/CMU-1-Small-Region.svs"])
def test_direct_decoding_equals_large_image(data, name):
    box = Box(901, 777, 1500, 1290)
    source = large_image.open(data / name, style={"icc": False})
    expected, _ = source.getRegion(region=dict(vars(box)), format="numpy")
    slide = LocalSlide(data / name)
    np.testing.assert_array_equal(slide.read(box, 1), expected[..., :3])


def test_jpeg_decodes_straight_to_a_level_that_the_file_lacks(data):
    slide, box = LocalSlide(data / "slides" / "CMU-1-Small-Region.svs"), Box(451, 389, 1110, 1483)
    assert slide.header.downsamples == (1, 2)
    expected = resized(slide.read(box.scaled(2), 1), 0.5)
    assert np.abs(slide.read(box, 2).astype(int) - expected).mean() < 0.5


@pytest.mark.parametrize("scale", [0.7, 1, 1.9, 2, 5.3])
def test_pixels_do_not_depend_on_the_box_asked_for(tmp_path, scale):
    path = save(tmp_path / "noise.tiff", NOISE)
    slide, part = scaled(path, scale), Box(33, 71, 190, 230)
    whole = slide.read(slide.box)
    np.testing.assert_array_equal(scaled(path, scale).read(part), whole[part.within(slide.box)])


@pytest.mark.parametrize("scale", [1, 1.9, 2, 5.3])
def test_a_mark_stays_in_place_at_any_scale(tmp_path, scale):
    pixels = np.zeros_like(NOISE)
    pixels[1100:1140, 1000:1060] = 200
    slide = scaled(save(tmp_path / "mark.tiff", pixels), scale)
    grey = slide.read(slide.box)[..., 0].astype(float)
    centre = [np.average(each + 0.5, weights=grey) for each in np.indices(grey.shape)[::-1]]
    np.testing.assert_allclose(slide.grid.to_base(np.array(centre)), [1030, 1120], atol=0.6)


@pytest.mark.parametrize("settings", [{}, {"compression": "zlib"}, {"planarconfig": "separate"}])
def test_sixteen_bits_give_the_same_pixels(tmp_path, settings):
    wide = NOISE.astype(np.uint16) * 257
    wide = np.moveaxis(wide, 2, 0) if "planarconfig" in settings else wide
    slide = scaled(save(tmp_path / "wide.tiff", wide, **settings))
    np.testing.assert_array_equal(slide.read(slide.box), NOISE)


def test_a_large_png_is_read_by_several_threads(tmp_path):
    pixels = np.tile(NOISE[:600], (1, 5, 1))
    Image.fromarray(pixels).save(tmp_path / "long.png", compress_level=1)
    slide = scaled(tmp_path / "long.png")
    np.testing.assert_array_equal(slide.read(slide.box), pixels)


@pytest.mark.parametrize("mpp", [None, 25_400 / 72])
def test_a_missing_or_absurd_pixel_size_is_never_guessed(tmp_path, mpp):
    path = save(tmp_path / "scan.tiff", NOISE, mpp)
    with pytest.raises(SlideError, match=r"scan\.tiff .*--mpp"):
        _ = LocalSlide(path).header.mpp
    assert LocalSlide(path, SlideOptions(mpp=0.3)).header.mpp == 0.3


def test_the_headers_pixel_size_wins_unless_one_is_forced(data):
    path = data / "slides" / "CMU-1-Small-Region.svs"
    assert LocalSlide(path, SlideOptions(mpp=0.25)).header.mpp == pytest.approx(0.499)
    assert LocalSlide(path, SlideOptions(force_mpp=0.25)).header.mpp == 0.25


@pytest.mark.parametrize("ending", ["tiff", "png"])
def test_greyscale_is_refused(tmp_path, ending):
    path = tmp_path / f"grey.{ending}"
    if ending == "png":
        Image.fromarray(NOISE[..., 0]).save(path)
    else:
        save(path, NOISE[..., 0], photometric="minisblack")
    with pytest.raises(SlideError, match="Greyscale"):
        thumbnail(LocalSlide(path), (0, 0, 100, 100), 100)


def test_a_frame_must_be_chosen_and_can_be(tmp_path):
    path = save(tmp_path / "stack.tiff", np.stack([NOISE, 255 - NOISE]))
    with pytest.raises(SlideError, match=r"2 frames.*--frame"):
        scaled(path).read(Box(0, 0, 9, 9))
    np.testing.assert_array_equal(scaled(path, frame=1).read(Box(0, 0, 9, 9)), 255 - NOISE[:9, :9])


def test_the_fingerprint_follows_the_content(tmp_path):
    first = LocalSlide(save(tmp_path / "a.tiff", NOISE)).fingerprint
    assert LocalSlide(save(tmp_path / "b.tiff", NOISE)).fingerprint == first
    assert LocalSlide(save(tmp_path / "a.tiff", NOISE[::-1])).fingerprint != first
