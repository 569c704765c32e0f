"""On real tissue: what is like the drawings stays classified, however little was drawn."""

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image

from benchmarks.bcss import slide_path, truth_shapes
from svgpcr.grid import Grid
from svgpcr.maps.tissue_map import UNCLASSIFIED
from svgpcr.simulate.study import write_drawing
from tests.maps.helpers import labels_on, mapped, resized, save


def test_two_dabs_a_class_leave_the_rest_of_the_tissue_classified(data, svgpcr, tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study" / "A0D2.tiff").symlink_to(slide_path("A0D2"))
    dabs = {}
    for name in "tumor", "stroma":
        cores = shapely.get_parts(truth_shapes("A0D2")[name].buffer(-60))
        largest = cores[np.argsort(shapely.area(cores))[-2:]]
        dabs[name] = shapely.union_all(shapely.buffer(shapely.point_on_surface(largest), 60))
    write_drawing(tmp_path / "study", "dabs", "A0D2", dabs)
    svgpcr("train", tmp_path / "study", "-o", tmp_path / "model")
    tissue_map = mapped(tmp_path / "model", slide_path("A0D2"))
    assert tissue_map.unclassified_mm2 < 0.03 * sum(tissue_map.areas_mm2.values())


def test_real_fat_is_unclassified(data, bcss_model, tmp_path):
    pixels = resized(tifffile.imread(slide_path("A0D2"))[1300:2380, 1500:2900], 0.6)
    fat = [np.asarray(Image.open(data / "fat" / f"{index}.jpg")) for index in range(4)]
    pixels[100:548, 200:648] = np.vstack([np.hstack(fat[:2]), np.hstack(fat[2:])])
    labels = labels_on(
        mapped(bcss_model, save(tmp_path / "fat.tiff", pixels)), Grid(1), pixels.shape[:2]
    )
    is_classified = (labels > 0) & (labels != UNCLASSIFIED)
    assert is_classified[140:508, 240:608].mean() < 0.15
    assert is_classified[:, 720:].mean() == pytest.approx(1, abs=0.02)
