import numpy as np
import pytest
import tifffile
from histomicstk.preprocessing import color_normalization
from histomicstk.preprocessing.color_deconvolution import stain_unmixing_routine

from svgpcr.slides.local import LocalSlide
from svgpcr.slides.macenko import macenko
from svgpcr.slides.prepared import inspect
from svgpcr.slides.stain import REFERENCE, lab_statistics, normaliser, reinhard
from tests.maps.helpers import save


@pytest.fixture(scope="module")
def tissue(data):
    return tifffile.imread(data / "bcss" / "slides" / "A1G6.tiff")[:1200:2, :1200:2].copy()


def test_reinhard_equals_histomicstks(tissue):
    ours = reinhard(lab_statistics(tissue.reshape(-1, 3)), REFERENCE, trust=1)(tissue)
    theirs = color_normalization.reinhard(tissue, REFERENCE.mean, REFERENCE.deviation)
    assert np.mean(np.abs(ours.astype(int) - theirs) <= 1) > 0.999


def test_the_macenko_table_follows_histomicstk(tissue):
    stains = stain_unmixing_routine(tissue, stain_unmixing_method="macenko_pca")
    theirs = color_normalization.deconvolution_based_normalization(tissue, W_source=stains)
    ours = macenko(tissue.reshape(-1, 3), trust=1)(tissue)
    assert np.abs(theirs.astype(int) - tissue).mean() > 4
    assert np.mean(np.abs(ours.astype(int) - theirs) <= 2) > 0.99


def normalised(path, pixels, mpp, method="reinhard"):
    sample = inspect(LocalSlide(save(path, pixels, mpp))).stain
    return normaliser(method, sample, REFERENCE)(pixels).astype(float)


def test_two_stainings_of_one_tissue_become_alike(tissue, tmp_path):
    faded = (255 * (tissue / 255) ** np.array([0.9, 0.7, 0.8])).astype(np.uint8)
    first, second = (normalised(tmp_path / "s.tiff", each, 2.0) for each in (tissue, faded))
    assert np.abs(first - second).mean() < np.abs(tissue.astype(int) - faded).mean() / 2


@pytest.mark.parametrize("method", ["reinhard", "macenko"])
def test_a_scrap_of_tissue_keeps_its_colour(tmp_path, method):
    noise = np.random.default_rng(0).integers(12, size=(100, 100, 3))
    blue = (noise + np.array([90, 60, 150])).astype(np.uint8)
    assert np.abs(normalised(tmp_path / "s.tiff", blue, 0.25, method) - blue).mean() < 5
