import numpy as np
import pytest

from svgpcr.simulate import styles
from svgpcr.simulate.crowd import Layout, Person, simulate_crowd, true_counts
from svgpcr.simulate.crowds import named_crowds, standard_crowd
from svgpcr.simulate.noise import smooth_noise

CLASSES = ("tumor", "stroma", "necrosis")
STRIPES = np.tile((np.arange(1000) // 125 % 3 + 1).astype(np.uint8), (800, 1))
"""At 1 µm a pixel: 5 x 4 regions."""


def drawn_in(style, truth=STRIPES, **layout):
    work = simulate_crowd([truth], 1, 3, [Person("x", style, "everywhere")], 0, Layout(**layout))
    return work[0].drawn["x"], true_counts(work, 3)["x"]


@pytest.fixture(scope="module")
def work():
    return simulate_crowd([STRIPES], 1, 3, standard_crowd(CLASSES), 0, Layout(shared=0.2))


@pytest.mark.parametrize("sigma", [1, 8])
def test_noise_has_unit_deviation_and_the_blur_asked_for(sigma):
    field = smooth_noise(np.random.default_rng(0), (1000, 1000), sigma)
    assert field.std() == pytest.approx(1, abs=0.05)
    assert (field[2 * sigma :] * field[: -2 * sigma]).mean() == pytest.approx(np.exp(-1), abs=0.06)


@pytest.mark.parametrize("favourite", [None, 1])
@pytest.mark.parametrize(("style", "slack"), [(styles.lapses, 0.06), (styles.mistakes, 0.12)])
def test_a_habit_shows_in_the_confusion_matrix(style, slack, favourite):
    _, counts = drawn_in(style(0.4, favourite), np.tile(STRIPES, (4, 3)), blob_um=6)
    guess = np.full(3, 1 / 3) if favourite is None else np.eye(3)[favourite]
    expected = 0.6 * np.eye(3) + 0.4 * guess[:, None]
    assert counts / counts.sum(axis=0) == pytest.approx(expected, abs=slack)


def test_dabs_are_small_right_and_of_every_class():
    drawn, counts = drawn_in(styles.dabs)
    assert counts.diagonal().all() and counts.sum() == counts.trace()
    assert np.mean(drawn > 0) == pytest.approx(3 * 12 * np.pi * 0.0217**2, rel=0.4)


def test_a_bed_takes_in_thin_stroma_and_not_wide():
    row = np.repeat(np.uint8([2, 1, 2, 1, 2]), [300, 100, 50, 100, 300])
    drawn, _ = drawn_in(styles.beds, np.tile(row, (400, 1)))
    assert np.flatnonzero(drawn[100]).tolist() == list(range(150, 275))


def test_a_coarse_person_is_generous_to_the_first_class():
    _, counts = drawn_in(styles.coarse)
    assert counts[0, 1:].sum() > 5 * counts[1:, 0].sum()


def test_swapped_names_are_the_wrong_way_round():
    _, counts = drawn_in(styles.renames({0: 1, 1: 0}))
    assert counts.argmax(axis=0).tolist() == [1, 0, 2]


def test_lapses_come_in_blobs():
    wrong = drawn_in(styles.lapses(0.7))[0] != STRIPES[1::2, 1::2]
    assert wrong[3:][wrong[:-3]].mean() > 0.8 > 0.55 > wrong.mean()


def test_some_regions_are_shared_and_the_rest_dealt_out_evenly(work):
    drew = np.array([drawn[50::100, 50::100] > 0 for drawn in work[0].drawn.values()])
    assert sorted(drew.sum(axis=0).ravel()) == [1] * 16 + [8] * 4
    assert drew.sum(axis=(1, 2)).tolist() == [6] * 8


def test_a_small_slide_still_shares_two_regions_and_nobody_draws_on_glass():
    small = np.pad(STRIPES[:200, :600], 50)
    (work,) = simulate_crowd([small], 1, 3, standard_crowd(CLASSES), seed=1)
    people = sum((drawn > 0).astype(int) for drawn in work.drawn.values())
    assert sorted(people[75, [75, 175, 275]]) == [1, 8, 8]
    assert np.array_equal(people > 0, work.truth > 0)


def test_one_more_person_leaves_the_others_drawings_alone():
    crowds = named_crowds(CLASSES)
    (few,), (more,) = (simulate_crowd([STRIPES], 1, 3, crowds[n], 0) for n in ("dabs", "beds"))
    assert all(np.array_equal(drawn, more.drawn[name]) for name, drawn in few.drawn.items())
