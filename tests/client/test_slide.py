"""Slides read from a real Girder."""

import numpy as np
import pytest
import tifffile

from svgpcr.errors import ServerError, SlideError
from svgpcr.grid import Box
from svgpcr.slides.local import LocalSlide
from svgpcr.slides.pixels import ScaledSlide
from svgpcr.slides.slide import as_rgb
from svgpcr_client.rest.server import Server
from svgpcr_client.study.slide import GirderSlide, locate_slide
from tests.client.archive import file_id

NOISE = np.random.default_rng(0).integers(0, 256, (601, 777, 3), np.uint8)


def write(path, pixels, **options):
    tifffile.imwrite(
        path, pixels, tile=(256, 256), resolution=(2e4, 2e4), resolutionunit="CENTIMETER", **options
    )
    return path


def rgb(slide, box, downsample=1):
    return as_rgb(slide.read(box, downsample), "slide")


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_pixels_arrive_exactly_and_in_place(lead, folder, tmp_path, scale):
    item = lead.add_slide(folder, write(tmp_path / "noise.tiff", NOISE * scale, photometric="rgb"))
    slide = GirderSlide(lead.server, item)
    assert (slide.header.bounds, slide.header.mpp) == ((0, 0, 777, 601), 0.5)
    for box in (Box(13, 250, 400, 601), Box(776, 0, 777, 3)):
        assert np.array_equal(rgb(slide, box), NOISE[box.within(Box(0, 0, 0, 0))])
    for downsample in slide.header.downsamples:
        whole = slide.header.level_box(downsample)
        for box in (whole, Box(0, 1, whole.right, 2), Box(5, 0, 12, whole.bottom)):
            assert rgb(slide, box, downsample).shape == (*box.shape, 3)


def test_a_real_scan_reads_as_its_file_does(lead, folder, data):
    path = data / "slides" / "CMU-1-Small-Region.svs"
    served, local = GirderSlide(lead.server, lead.add_slide(folder, path)), LocalSlide(path)
    box = Box(900, 1000, 1300, 1300)
    assert served.header.mpp == local.header.mpp
    assert np.abs(rgb(served, box).astype(int) - rgb(local, box)).mean() < 1


@pytest.mark.parametrize("steps", [(1,), (1, 4), (1, 2, 4)])
def test_half_size_pixels_are_the_same_as_from_the_file(lead, folder, tmp_path, steps):
    path, pixels = tmp_path / "scan.svs", NOISE[:600, :776]
    for step in steps:
        aperio = {"description": "Aperio Image Library|MPP = 0.25", "metadata": None}
        write(path, pixels[::step, ::step], photometric="rgb", append=True, **aperio)
    served, local = GirderSlide(lead.server, lead.add_slide(folder, path)), LocalSlide(path)
    ours, theirs = (ScaledSlide(slide, 2).read(Box(10, 20, 300, 280)) for slide in (served, local))
    assert np.array_equal(ours, theirs)


def test_transparency_is_glass_and_greyscale_is_refused(lead, folder, tmp_path):
    clear = np.dstack([NOISE, np.zeros(NOISE.shape[:2], np.uint8)])
    path = write(tmp_path / "clear.tiff", clear, photometric="rgb", extrasamples=["unassalpha"])
    assert (
        rgb(GirderSlide(lead.server, lead.add_slide(folder, path)), Box(0, 0, 9, 9)) == 255
    ).all()
    grey = lead.add_slide(folder, write(tmp_path / "grey.tiff", NOISE[..., 0]))
    with pytest.raises(SlideError, match="Greyscale"):
        rgb(GirderSlide(lead.server, grey), Box(0, 0, 9, 9))


def test_a_local_file_is_read_only_if_it_is_the_servers_slide(lead, folder, tmp_path, proxy):
    path = write(tmp_path / "noise.tiff", NOISE, photometric="rgb")
    item, box = lead.add_slide(folder, path), Box(500, 500, 600, 600)
    cut = tmp_path / "cut.tiff"
    cut.write_bytes(path.read_bytes()[:-100_000])
    thumbnail = write(tmp_path / "thumbnail.tiff", NOISE[::2, ::2], photometric="rgb")
    thumbnail.write_bytes(thumbnail.read_bytes().ljust(path.stat().st_size, b"\0"))
    for local, requests in ((path, 0), (cut, 1), (thumbnail, 1), (tmp_path / "absent.tiff", 1)):
        proxy.requests.clear()
        slide = GirderSlide(Server(proxy.api_url, lead.job_token), item, local_file=local)
        assert slide.header.bounds == (0, 0, 777, 601)
        assert np.array_equal(rgb(slide, box), NOISE[500:600, 500:600])
        assert proxy.count("tiles/region") == requests


def test_replacing_a_file_changes_the_fingerprint(lead, folder, tmp_path):
    item = lead.add_slide(folder, write(tmp_path / "a.tiff", NOISE, photometric="rgb"))
    before = GirderSlide(lead.server, item).fingerprint
    other = write(tmp_path / "b.tiff", NOISE[::-1], photometric="rgb")
    with other.open("rb") as content:
        lead.client.uploadFileContents(file_id(item), content, other.stat().st_size)
    assert GirderSlide(lead.server, item).fingerprint != before


def test_a_slide_is_found_by_any_address(girder_server, lead, folder, slide):
    path = lead.client.get(f"resource/{slide['_id']}/path", {"type": "item"})
    for address in (
        slide["_id"],
        f"girder:{file_id(slide)}",
        f"girder:{path}",
        f"{girder_server.url}/#item/{slide['_id']}",
        f"{girder_server.url}/histomics#?image={slide['_id']}&folder={folder['_id']}",
    ):
        assert locate_slide(lead.server, address)["_id"] == slide["_id"]


def test_what_is_no_readable_slide_is_named(lead, careful, new_folder, generated):
    folder = new_folder(members=[])
    hidden = lead.add_slide(folder, generated.held_out)
    for address in (hidden["_id"], "/collection/none", "", "0" * 24):
        with pytest.raises(ServerError, match="no file or item"):
            locate_slide(careful.server, address)
    with pytest.raises(ServerError, match=r"localhost is not .* GIRDER_API_URL"):
        locate_slide(lead.server, f"https://localhost/#item/{hidden['_id']}")
    with pytest.raises(SlideError, match=r"notes\.txt is not a slide"):
        locate_slide(lead.server, lead.add_file(folder, "notes.txt", b"notes")["_id"])
