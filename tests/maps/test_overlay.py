import numpy as np
import pytest

from svgpcr.maps.overlay import overlay
from tests.maps.helpers import stripes

COLORS = {"ink": "#000000", "tumeur à côté": "#d62728"}


def drawn(um_per_px=1.0):
    labels = stripes((0, 100), (1, 100), (2, 100), (255, 100), height=100)
    return overlay(np.full((100, 400, 3), 200, np.uint8), labels, COLORS, um_per_px)


def test_classes_are_outlined_and_only_unclassified_tissue_has_a_pattern():
    glass, ink, tumor, unclassified = np.split(drawn()[:100], 4, axis=1)
    assert (glass == 200).all()
    assert (tumor[:, [0, -1]] == (0xD6, 0x27, 0x28)).all()
    assert np.ptp(ink[:, 2:-2], axis=(0, 1)).max() == np.ptp(tumor[:, 2:-2], axis=(0, 1)).max() == 0
    assert set(np.unique(unclassified[:, 2:-2])) == {0, 200, 255}


@pytest.mark.parametrize(("um_per_px", "bar_um"), [(1, 100), (0.25, 20), (16, 1000), (8, 500)])
def test_the_key_has_a_scale_bar_of_a_round_length_and_each_colour(um_per_px, bar_um):
    key = drawn(um_per_px)[100:]
    is_black = (key == 0).all(axis=2)
    row = is_black[is_black[:, 8].argmax()]
    assert row[row.argmax() :].argmin() == round(bar_um / um_per_px)
    assert (key == (0xD6, 0x27, 0x28)).all(axis=2).sum() > 100
