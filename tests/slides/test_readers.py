"""Each kind of slide file gives the same picture and scale, or is refused with the real cause."""

import os

import numpy as np
import pytest
import pyvips
import tifffile
from PIL import Image, ImageOps

from svgpcr.errors import SlideError
from svgpcr.grid import Box
from svgpcr.options import SlideOptions
from svgpcr.slides.companions import companions
from svgpcr.slides.local import LocalSlide
from svgpcr.slides.names import slides_in
from svgpcr.slides.slide import as_rgb
from tests.slides import writers
from tests.slides.writers import ome, pages, reduced, scale, svs

PICTURE = writers.picture()


def whole(slide, downsample=1):
    return as_rgb(slide.read(slide.header.level_box(downsample), downsample), "")


def gap(slide, expected, downsample=1):
    return np.abs(whole(slide, downsample).astype(int) - reduced(expected, downsample)).mean()


def flat(path, pixels, **settings):
    tifffile.imwrite(path, pixels, **{"photometric": "rgb", **scale(0.5)} | settings)
    return path


def vips(path, pixels, **settings):
    image = pyvips.Image.new_from_array(pixels).copy(xres=2000, yres=2000, interpretation="srgb")
    image.tiffsave(path, tile=True, pyramid=True, **settings)
    return path


def imagej(path, pixels, unit="um", dots=2):
    tifffile.imwrite(path, pixels, imagej=True, resolution=(dots, dots), metadata={"unit": unit})
    return path


def padded(path, pixels):
    return flat(path, np.pad(pixels, [(0, 0), (0, 0), (0, 1)]), extrasamples=["unspecified"])


NANOMETRES = {
    f"PhysicalSize{axis}{key}": v for axis in "XY" for key, v in [("", 500), ("Unit", "nm")]
}
KINDS = {
    "ome": ("s.ome.tif", ome, {}, 4),
    "ome jpeg": ("s.ome.tiff", ome, {"compression": "jpeg"}, 4),
    "ome jpeg 2000": ("s.ome.tif", ome, {"compression": "jpeg2000"}, 4),
    "ome planar": ("s.ome.tif", ome, {"layout": "planar"}, 4),
    "ome planar jpeg": ("s.ome.tif", ome, {"layout": "planar", "compression": "jpeg"}, 4),
    "ome channels": ("s.ome.btf", ome, {"layout": "channels", "compression": "lzw"}, 4),
    "ome channels jpeg": ("s.ome.tif", ome, {"layout": "channels", "compression": "jpeg"}, 8),
    "ome strips": ("s.ome.tif", ome, {"tile": None, "rowsperstrip": 50}, 4),
    "ome in nm": ("s.ome.tif", ome, {"metadata": NANOMETRES}, 4),
    "ome beside 72 dpi": ("s.ome.tif", ome, scale(25_400 / 72), 4),
    "unflagged pages": ("s.tif", pages, {"compression": "zstd"}, 4),
    "webp": ("s.TIFF", pages, {"compression": "webp"}, 4),
    "vips": ("s.tif", vips, {"compression": "jpeg", "Q": 85}, 4),
    "vips rgb jpeg": ("s.tif", vips, {"compression": "jpeg", "Q": 95}, 4),
    "vips subifd": ("s.tif", vips, {"subifd": True, "compression": "deflate"}, 4),
    "flat": ("s.tif", flat, {}, 1),
    "flat big-endian": ("s.tif", flat, {"byteorder": ">", "compression": "lzw", "predictor": 2}, 1),
    "flat jpeg strips": ("s.tif", flat, {"compression": "jpeg", "rowsperstrip": 48}, 1),
    "flat with a spare band": ("s.tif", padded, {}, 1),
    "imagej": ("s.tif", imagej, {}, 1),
    "imagej micron": ("s.tif", imagej, {"unit": "micron"}, 1),
    "imagej escaped": ("s.tif", imagej, {"unit": "\\u00B5m"}, 1),
    "imagej mm": ("s.tif", imagej, {"unit": "mm", "dots": 2000}, 1),
    "svs": ("s.svs", svs, {}, 4),
    "ndpi": ("s.ndpi", writers.ndpi, {}, 1),
    "vms": ("s.vms", writers.vms, {}, 1),
    "scn": ("s.scn", writers.scn, {"origin_px": (200, 150)}, 1),
    "dicom": ("1.2.840", writers.dicom, {}, 2),
    "dicom with no extension": ("s", writers.dicom, {"suffix": ""}, 2),
}


@pytest.mark.parametrize("folder", ["plain", os.fsdecode(b"caf\xe9")])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_one_slide_with_its_levels_and_pixel_size(tmp_path, kind, folder):
    name, write, settings, coarse = KINDS[kind]
    (tmp_path / "made").mkdir()
    write(tmp_path / "made" / name, PICTURE, **settings)
    path = (tmp_path / "made").rename(tmp_path / folder) / name
    assert slides_in(tmp_path) == [path]
    slide = LocalSlide(path)
    assert slide.header.mpp == pytest.approx(0.5)
    assert not slide.header.remarks
    assert coarse in slide.header.downsamples
    assert gap(slide, PICTURE) < 2.5
    assert gap(slide, PICTURE, coarse) < 5
    assert slide.fingerprint


@pytest.mark.parametrize("write", [ome, flat])
def test_a_tiff_wider_than_16384_pixels_opens(tmp_path, write):
    pixels = np.tile(PICTURE[:64], (1, 23, 1))
    assert gap(LocalSlide(write(tmp_path / "wide.tif", pixels)), pixels) == 0


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("ending", ["tif", "png"])
def test_fewer_bits_in_sixteen_give_the_same_picture(tmp_path, bits, ending):
    from imagecodecs import png_encode

    deep, path = PICTURE[:128, :128].astype(np.uint16) << bits - 8, tmp_path / f"s.{ending}"
    flat(path, deep) if ending == "tif" else path.write_bytes(png_encode(deep))
    assert gap(LocalSlide(path), PICTURE[:128, :128]) == 0


@pytest.mark.parametrize("compression", ["jpeg", "zlib"])
def test_an_empty_tile_of_a_coarse_level_is_drawn_from_the_finer(tmp_path, compression):
    path = svs(tmp_path / "s.svs", PICTURE, compression)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        sizes = tiff.pages[2].tags["TileByteCounts"]
        sizes.overwrite((0, *sizes.value[1:]))
    slide = LocalSlide(path)
    assert max(gap(slide, PICTURE, downsample) for downsample in slide.header.downsamples) < 5


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_turned_as_its_orientation_says(tmp_path, orientation):
    tags = [(274, "H", 1, orientation)]
    slide = LocalSlide(pages(tmp_path / "s.tif", PICTURE, extratags=tags))
    shown = Image.fromarray(PICTURE)
    shown.getexif()[274] = orientation
    expected, box = np.asarray(ImageOps.exif_transpose(shown)), Box(10, 50, 300, 190)
    np.testing.assert_array_equal(slide.read(box, 1), expected[50:190, 10:300])
    assert gap(slide, expected, 4) < 0.1


def test_unequal_pixel_sides_give_the_true_area(tmp_path):
    header = LocalSlide(flat(tmp_path / "s.tif", PICTURE, **scale(0.25, 0.5))).header
    assert header.mpp**2 == pytest.approx(0.25 * 0.5)
    assert "0.25 × 0.5 µm" in header.mpp_doubt


def test_an_mpp_that_is_not_used_is_reported(tmp_path):
    path = flat(tmp_path / "s.tif", PICTURE, **scale(1))
    assert "--mpp 0.5 was not used" in LocalSlide(path, SlideOptions(mpp=0.5)).header.mpp_doubt
    assert not LocalSlide(path, SlideOptions(mpp=1)).header.remarks


def test_two_dicom_slides_in_one_folder_are_two(tmp_path):
    other = writers.picture(seed=1)
    for pixels in PICTURE, other:
        writers.dicom(tmp_path, pixels)
    slides = [LocalSlide(path) for path in slides_in(tmp_path)]
    assert sorted((gap(one, PICTURE) < 2, gap(one, other) < 2) for one in slides) == [
        (False, True),
        (True, False),
    ]


def test_the_fingerprint_follows_a_slides_other_files(tmp_path):
    path = writers.vms(tmp_path / "s.vms", PICTURE)
    index, first = path.read_bytes(), LocalSlide(path).fingerprint
    writers.vms(path, PICTURE[::-1])
    assert path.read_bytes() == index
    assert LocalSlide(path).fingerprint != first


def test_an_mrxs_is_one_slide_with_all_the_files_of_its_folder(tmp_path):
    (tmp_path / "s").mkdir()
    files = [tmp_path / "s" / name for name in ("Data0000.dat", "Slidedat.ini", "preview.jpg")]
    for path in (*files, tmp_path / "s.mrxs"):
        path.touch()
    assert companions(tmp_path / "s.mrxs") == files
    assert slides_in(tmp_path) == [tmp_path / "s.mrxs"]


def cut(write, share):
    def make(path):
        content = write(path, PICTURE).read_bytes()
        path.write_bytes(content[: int(share * len(content))])

    return make


def corrupt(write, **settings):
    def make(path):
        with tifffile.TiffFile(write(path, PICTURE, **settings)) as tiff:
            middle = tiff.pages[0].dataoffsets[5] + tiff.pages[0].databytecounts[5] * 3 // 4
        with path.open("r+b") as file:
            file.seek(middle)
            file.write(b"\xff\xd9" + bytes(40))

    return make


def corrupt_jpeg(path):
    content = writers.jpeg(PICTURE)
    path.write_bytes(content[:9000] + b"\xff\xd9" + content[9002:])


def without_map(path):
    writers.vms(path, PICTURE).with_name("s-map.jpg").unlink()


def plain(path, pixels):
    Image.fromarray(pixels).save(path)
    return path


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        *(
            (name, cut(write, share), "cut short")
            for name, write in [("s.tif", flat), ("s.tif", vips), ("s.svs", svs), ("s.tif", ome)]
            for share in (0.05, 0.5)
        ),
        ("s.png", cut(plain, 0.5), "truncated"),
        ("s.jpg", cut(plain, 0.5), "Premature end"),
        ("s.svs", lambda path: path.touch(), "is empty"),
        ("s.svs", lambda path: path.write_text("<html>Log in</html>"), "no format"),
        ("s.svs", corrupt(svs), "Corrupt JPEG"),
        ("s.tif", corrupt(pages, compression="jpeg"), "Corrupt JPEG"),
        ("s.tif", corrupt(ome, compression="jpeg"), "Corrupt JPEG"),
        ("s.tif", corrupt(ome, compression="jpeg", layout="planar"), "Corrupt JPEG"),
        ("s.tif", corrupt(ome, compression="jpeg", layout="channels"), "Corrupt JPEG"),
        ("s.jpg", corrupt_jpeg, "Corrupt JPEG"),
        ("s.tif", lambda path: Image.fromarray(PICTURE).convert("P").save(path), "PALETTE"),
        ("s.scn", corrupt(writers.scn), "Corrupt JPEG"),
        ("s.scn", lambda path: writers.scn(path, PICTURE, objective=""), "objective"),
        ("s.scn", lambda path: writers.scn(path, PICTURE, objective="<objective/>"), "objective"),
        ("s.png", lambda path: plain(path, np.zeros((2, 13_001, 3), np.uint8)), "13,000"),
        ("s.mrxs", lambda path: plain(path.with_suffix(".jpg"), PICTURE).rename(path), "folder"),
        ("s.vms", without_map, r"s-map\.jpg .* missing"),
        ("s.vsi", lambda path: flat(path, PICTURE), "Olympus VSI"),
        ("s.isyntax", lambda path: path.write_text("<"), "Philips iSyntax"),
        ("s.kfb", lambda path: path.write_text("KFB"), "KFBIO"),
        ("s.dcm", lambda path: path.write_bytes(bytes(128) + b"DICM"), "OpenSlide"),
        ("s.tif", lambda path: flat(path, PICTURE / 255), "float64"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_real_cause(tmp_path, name, make, cause):
    make(tmp_path / name)
    with pytest.raises(SlideError, match=rf"{name}.*{cause}"):
        whole(LocalSlide(tmp_path / name))
