"""Maps of awkward slides, and that a map does not depend on how it was cut into blocks."""

import cv2
import numpy as np
import pytest
import shapely
import tifffile
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.bcss import slide_path
from svgpcr.annotations.raster import rasterize
from svgpcr.features.engines.shared import SharedEngine
from svgpcr.grid import Box, Grid
from svgpcr.maps.areas import UNCLASSIFIED
from svgpcr.maps.dice import shapes_of
from svgpcr.options import PredictOptions, RunOptions
from svgpcr.slides.slide import Header
from svgpcr.trained.model import load_model
from svgpcr.workflows.mapping import Mapper
from tests.maps.helpers import NoCache, agreement, labels_on, mapped, resized, save

GLASS = 243


@pytest.fixture(scope="module")
def whole(small_model, small_study):
    return mapped(small_model, small_study.held_out)


@pytest.fixture(scope="module")
def scene(data):
    """Real tissue at 0.5 µm/px."""
    return resized(tifffile.imread(slide_path("A0D2"))[1300:2380, 1500:2900], 0.6)


@pytest.fixture
def map_of(bcss_model, tmp_path):
    return lambda pixels, mpp=0.5: mapped(bcss_model, save(tmp_path / "scene.tiff", pixels, mpp))


@settings(derandomize=True, deadline=None, max_examples=5, database=None)
@given(block=st.integers(200, 700), left=st.integers(0, 400), top=st.integers(0, 400))
def test_any_block_size_and_region_give_the_same_map(
    small_model, small_study, whole, block, left, top
):
    region = shapely.box(left, top, left + 333, top + 301)
    part = mapped(small_model, small_study.held_out, region, block=block)
    inside = Grid(1, left, top), (301, 333)
    assert agreement(labels_on(part, *inside), labels_on(whole, *inside)) > 0.9995
    assert all(region.covers(each) for polygons in part.polygons.values() for each in polygons)


def test_blocks_leave_no_seams(small_model, small_study, whole):
    cut = mapped(small_model, small_study.held_out, block=256)
    assert len(cut.blocks) == 9
    assert np.abs(cut.probabilities.astype(int) - whole.probabilities).max() <= 1


def test_probabilities_sum_to_one_up_to_the_edge(map_of, scene):
    assert (map_of(scene[:333, :301]).probabilities.sum(axis=2) == 255).all()


def test_a_higher_overlap_refines_the_same_map(small_model, small_study, whole):
    finer = mapped(small_model, small_study.held_out, options=PredictOptions(overlap=0.98))
    assert finer.cell_grid.cell_px == 4
    assert agreement(labels_on(finer, whole.grid, whole.labels.shape), whole.labels) > 0.95


def test_a_block_too_large_for_the_device_is_split(small_model, small_study, whole, monkeypatch):
    dense = SharedEngine.dense

    def cramped(engine, slide, cells, *rest):
        if max(cells.shape) > 60:
            raise torch.OutOfMemoryError
        return dense(engine, slide, cells, *rest)

    monkeypatch.setattr(SharedEngine, "dense", cramped)
    assert agreement(mapped(small_model, small_study.held_out).labels, whole.labels) > 0.9995


@pytest.mark.parametrize("mpp", [0.25, 0.263])
def test_one_scene_at_several_pixel_sizes(map_of, data, mpp):
    original = tifffile.imread(slide_path("A0D2"))[1300:2380, 1500:2900]
    coarse = map_of(resized(original, 0.6))
    fine = map_of(resized(original, 0.3 / mpp), mpp)
    shape = 160, 208
    assert (
        agreement(labels_on(fine, Grid(2 / mpp), shape), labels_on(coarse, Grid(4), shape)) > 0.95
    )


def test_a_region_alone_and_amid_glass(map_of):
    region = tifffile.imread(slide_path("A0D2"))[700:, 1300:]
    amid = map_of(np.pad(region, [(301, 500), (427, 300), (0, 0)], constant_values=GLASS), 0.3)
    inside, alone = (
        rasterize(list(shapes_of(each).values()), grid, Box(0, 0, *region.shape[1::-1]))
        for each, grid in [(amid, Grid(1, 427, 301)), (map_of(region, 0.3), Grid(1))]
    )
    assert agreement(inside, alone) > 0.93
    assert sum(amid.areas_mm2.values()) == pytest.approx(alone.size * 0.0003**2, rel=0.02)


def fat(pixels):
    pixels[:] = 225, 130, 195
    for row, column in np.ndindex(6, 6):
        cv2.circle(pixels, (85 * column + 42 * (row % 2), 75 * row), 41, (GLASS,) * 3, cv2.FILLED)
    return cv2.GaussianBlur(pixels, (0, 0), 1)


@pytest.mark.parametrize(
    "spoil",
    [fat, lambda pixels: pixels * [0.2, 0.75, 0.55], lambda pixels: pixels * [0.15, 0.25, 0.8]],
    ids=["fat", "green ink", "blue ink"],
)
def test_tissue_unlike_anything_drawn_is_unclassified(map_of, scene, spoil):
    pixels = scene.copy()
    pixels[150:450, 250:550] = spoil(pixels[150:450, 250:550].copy())
    tissue_map = map_of(pixels)
    labels = labels_on(tissue_map, Grid(1), scene.shape[:2])
    assert (labels[190:410, 290:510] == UNCLASSIFIED).mean() > 0.95
    assert (labels[:, 650:] == UNCLASSIFIED).mean() < 0.02
    assert sum(tissue_map.areas_mm2.values()) < (scene[..., 0].size - 260**2) * 0.0005**2
    assert "unclassified" in " ".join(tissue_map.remarks)


@pytest.mark.parametrize("kind", ["transparent", "black"])
def test_padding_is_background(map_of, scene, kind):
    pixels = np.dstack([scene, np.full(scene.shape[:2], 255, np.uint8)])
    hidden = np.s_[3:] if kind == "transparent" else np.s_[:3]
    pixels[:, 600:, hidden] = pixels[200:360, 200:360, hidden] = 0
    labels = labels_on(map_of(pixels), Grid(1), scene.shape[:2])
    assert not labels[:, 616:].any()
    assert not labels[216:344, 216:344].any()
    assert labels[400:, :580].all()


@pytest.mark.parametrize("grey", [255, GLASS, 200, 0])
def test_a_blank_slide_has_an_empty_map(map_of, grey):
    tissue_map = map_of(np.full((600, 700, 3), grey, np.uint8))
    assert tissue_map.document()["elements"] == []
    assert "No tissue" in tissue_map.remarks[0]


@pytest.mark.parametrize("side", [100, 9])
def test_a_tiny_image_that_is_all_tissue_is_mapped_whole(map_of, scene, side):
    tissue_map = map_of(scene[:side, :side])
    area_mm2 = sum(tissue_map.areas_mm2.values()) + tissue_map.unclassified_mm2
    assert area_mm2 == pytest.approx((side * 0.0005) ** 2, rel=0.01)


def test_a_flat_pink_tile_has_a_valid_map(map_of):
    tissue_map = map_of(np.full((512, 512, 3), (230, 160, 200), np.uint8))
    assert (tissue_map.probabilities.sum(axis=2) == 255).all()
    area_mm2 = sum(tissue_map.areas_mm2.values()) + tissue_map.unclassified_mm2
    assert area_mm2 == pytest.approx((512 * 0.0005) ** 2)


class TwoSpots:
    """100,000 pixels each way, all glass but for two distant copies of a scene."""

    header = Header("vast", 100_000, 100_000, 0.5, 1, (1, 16))
    fingerprint = "two spots"
    corners = 3_200, 91_200

    def __init__(self, scene):
        self.levels = {1: scene[:640, :640], 16: resized(scene[:640, :640], 1 / 16)}
        self.base_pixels_read = 0

    def read(self, box, downsample):
        self.base_pixels_read += box.width * box.height * (downsample == 1)
        pixels = np.full((*box.shape, 3), GLASS, np.uint8)
        for corner in self.corners:
            spot = Box(corner, corner, corner + 640, corner + 640).reduced(downsample)
            if not (both := spot & box).is_empty:
                pixels[both.within(box)] = self.levels[downsample][both.within(spot)]
        return pixels


def test_the_work_follows_the_tissue(bcss_model, scene):
    slide = TwoSpots(scene)
    tissue_map = Mapper(load_model(bcss_model), RunOptions(), NoCache()).map(slide)
    assert slide.base_pixels_read < 16e6
    drawn = shapely.union_all([each for found in tissue_map.polygons.values() for each in found])
    assert drawn.area == pytest.approx(2 * 640**2, rel=0.1)
    assert drawn.bounds == pytest.approx((3_200, 3_200, 91_840, 91_840), abs=24)
