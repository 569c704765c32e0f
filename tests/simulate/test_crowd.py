import numpy as np
import pytest

from svgpcr.simulate.crowd import (
    Scale,
    mild_crowd,
    simulate_crowd,
    standard_crowd,
    true_reliability,
)
from svgpcr.simulate.noise import smooth_noise

CLASSES = ("tumor", "stroma", "necrosis")


@pytest.fixture(scope="module")
def truth():
    """Broad stripes over 5 x 4 regions."""
    return np.tile((np.arange(3200) // 400 % 3 + 1).astype(np.uint8), (2560, 1))


@pytest.fixture(scope="module")
def work(truth):
    return simulate_crowd([truth], 3, standard_crowd(CLASSES), seed=0)


@pytest.mark.parametrize("sigma", [1, 8])
def test_noise_has_unit_deviation_and_the_blur_asked_for(sigma):
    field = smooth_noise(np.random.default_rng(0), (1000, 1000), sigma)
    assert field.std() == pytest.approx(1, abs=0.05)
    assert (field[2 * sigma :] * field[: -2 * sigma]).mean() == pytest.approx(np.exp(-1), abs=0.06)


def test_each_habit_shows_in_its_confusion_matrix(truth):
    many_blobs = Scale(blob_px=20)
    work = simulate_crowd([truth], 3, standard_crowd(CLASSES), seed=0, scale=many_blobs)
    reliability = true_reliability(work, 3, everywhere=True)
    for person in standard_crowd(CLASSES):
        guess = np.full(3, 1 / 3) if person.favourite is None else np.eye(3)[person.favourite]
        expected = (1 - person.error_rate) * np.eye(3) + person.error_rate * guess[:, None]
        assert reliability[person.name] == pytest.approx(expected, abs=0.06)


def test_the_mild_crowd_errs_a_third_as_often(truth, work):
    mild = simulate_crowd([truth], 3, mild_crowd(CLASSES), seed=0)

    def error(slides):
        return np.mean([said != slides[0].truth for said in slides[0].would_draw.values()])

    assert error(work) == pytest.approx(2 / 3 * 3.35 / 8, abs=0.02)
    assert error(mild) == pytest.approx(error(work) / 3, abs=0.015)


def test_mistakes_come_in_blobs(work):
    wrong = work[0].would_draw["careless"] != work[0].truth
    assert wrong[5:][wrong[:-5]].mean() > 0.8 > 0.55 > wrong.mean()


def test_a_fifth_of_the_regions_are_shared_and_the_rest_dealt_out_evenly(work):
    drew = np.array([drawn[80::160, 80::160] > 0 for drawn in work[0].drawn.values()])
    assert sorted(drew.sum(axis=0).ravel()) == [1] * 16 + [8] * 4
    assert drew.sum(axis=(1, 2)).tolist() == [6] * 8


def test_a_small_slide_still_shares_two_regions_and_nobody_draws_on_glass(truth):
    small = np.pad(truth[:640, :1920], 100)
    (work,) = simulate_crowd([small], 3, standard_crowd(CLASSES), seed=1)
    people = sum((drawn > 0).astype(int) for drawn in work.drawn.values())
    assert sorted(people[100, [100, 260, 420]]) == [1, 8, 8]
    assert np.array_equal(people > 0, work.truth > 0)
