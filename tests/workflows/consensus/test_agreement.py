"""Dice and Krippendorff's alpha, against libraries, and their intervals against known truths."""

import itertools
import shutil
from types import SimpleNamespace

import krippendorff
import numpy as np
import pytest
import shapely
from PIL import Image
from sklearn.metrics import f1_score

from svgpcr.simulate.crowd import outlines
from svgpcr.simulate.slide import write_slide
from svgpcr.study.local import LocalStudy
from svgpcr.study.survey import SlideSurvey, Survey, survey
from svgpcr.workflows.consensus import drawings
from svgpcr.workflows.consensus.agreement import count_agreement
from svgpcr.workflows.consensus.ratios import moments, ratio_and_margin

CLASSES = "a", "b", "c"


def survey_of(slides, side_px, patients=None):
    """From each slide's drawings. A pixel is a cell."""
    slide = SimpleNamespace(header=SimpleNamespace(mpp=2.0, bounds=(0, 0, side_px, side_px)))
    surveyed = [
        SlideSurvey(str(index), slide, drawn, patients and patients[index])
        for index, drawn in enumerate(slides)
    ]
    people = sorted({person for drawn in slides for person in drawn})
    return Survey(tuple(surveyed), CLASSES, {}, tuple(people))


def assert_equal_to_libraries(found, said, classes):
    """`said` holds each person's cells, with the classes from 1, and 0 for no vote."""
    votes = np.array([*said.values()], float)
    votes[votes == 0] = np.nan
    each = [np.where(votes > 0, votes == label + 1, np.nan) for label in range(len(classes))]
    alphas = [krippendorff.alpha(one, level_of_measurement="nominal") for one in (votes, *each)]
    assert [one.alpha for one in found.alphas] == pytest.approx(alphas, abs=1e-9)
    expected = {}
    for first, second in itertools.combinations(said, 2):
        both = (said[first] > 0) & (said[second] > 0)
        scores = f1_score(said[first][both], said[second][both], average=None)
        expected |= {(first, second, name): one for name, one in zip(classes, scores, strict=True)}
    assert {one[:3]: one.dice for one in found.dice} == pytest.approx(expected, abs=1e-9)


def test_four_real_observers_agree_as_libraries_say(data, tmp_path):
    masks = shutil.copytree(data / "four_observers", tmp_path / "annotations")
    (tmp_path / "classes.csv").write_text("label,code\na,1\nb,2\n")
    write_slide(tmp_path / "image1.tiff", np.full((3000, 3000, 3), 255, np.uint8), 0.4)
    (tmp_path / "image2.tiff").hardlink_to(tmp_path / "image1.tiff")
    pixels = {
        person.name: np.array([Image.open(path) for path in sorted(person.iterdir())])
        for person in sorted(masks.iterdir())
    }

    found = count_agreement(survey(LocalStudy(tmp_path)))

    centres = {person: mask[:, 2::5, 2::5].ravel() for person, mask in pixels.items()}
    assert_equal_to_libraries(found, centres, "ab")
    for one in found.dice[::2]:
        first, second = pixels[one.first] == 1, pixels[one.second] == 1
        on_pixels = 2 * np.count_nonzero(first & second) / (first.sum() + second.sum())
        assert one.whole_slide_dice == pytest.approx(on_pixels, abs=0.001)
        assert one.low < one.dice < one.high and one.patients == 2


def test_missing_votes_and_small_pieces_change_nothing(monkeypatch):
    monkeypatch.setattr(drawings, "MOST_VOTES", 2**13)
    random = np.random.default_rng(0)
    truth = random.integers(1, 4, (2, 20, 20))
    said = {}
    for person in "pqrs":
        own = np.where(random.random(truth.shape) < 0.3, random.integers(1, 4, truth.shape), truth)
        said[person] = (own * (random.random(truth.shape) < 0.6)).astype(np.uint8)
    said["q"][0] = 0
    slides = [
        {person: outlines(own[slide], CLASSES, 1) for person, own in said.items()}
        for said in [{p: own.repeat(9, axis=1).repeat(9, axis=2) for p, own in said.items()}]
        for slide in (0, 1)
    ]

    found = count_agreement(survey_of(slides, 180))

    assert_equal_to_libraries(found, {p: own.repeat(81) for p, own in said.items()}, CLASSES)


def test_people_who_outline_one_class_are_compared_on_the_whole_slide():
    left, right = {"a": shapely.box(0, 0, 20, 10)}, {"a": shapely.box(15, 0, 35, 10)}
    slides = [{"p": left, "q": right, "r": {"b": shapely.box(50, 50, 60, 60)}}, {"p": left}]

    found = count_agreement(survey_of(slides, 100))

    ((first, second, name, dice, low, _, _, _, whole_slide_dice),) = found.dice
    assert (first, second, name, dice, whole_slide_dice) == ("p", "q", "a", 1, 0.25)
    assert np.isnan([low, *(one.alpha for one in found.alphas)]).all()


def test_nothing_is_known_of_a_lone_annotator():
    found = count_agreement(survey_of([{"p": {"a": shapely.box(0, 0, 20, 10)}}], 100))
    assert not found.dice and not found.shared_mm2 and np.isnan(found.alphas[0].alpha)


def test_more_slides_of_the_same_patients_do_not_narrow_an_interval():
    def halves(border):
        return {"a": shapely.box(0, 0, border, 100), "b": shapely.box(border, 0, 100, 100)}

    slides = [{"p": halves(50), "q": halves(border)} for border in (52, 55, 60, 66)]
    few = count_agreement(survey_of(slides, 100))
    same = count_agreement(survey_of(slides * 4, 100, patients="wxyz" * 4))
    many = count_agreement(survey_of(slides * 4, 100))

    for table in "dice", "alphas":
        before, repeated, added = (getattr(one, table)[0] for one in (few, same, many))
        assert (repeated.low, repeated.high) == pytest.approx((before.low, before.high), abs=1e-4)
        assert added.high - added.low < 0.4 * (before.high - before.low)


@pytest.mark.parametrize("n_patients", [3, 6, 20])
def test_intervals_cover_the_truth_when_patients_differ(n_patients):
    random, shape = np.random.default_rng(0), (n_patients, 10, 2000)
    below = random.gamma(4, size=(n_patients, 1, 2000)) * random.gamma(2, size=shape)
    above = below * (random.normal(0.7, 0.05, (n_patients, 1, 2000)) + random.normal(0, 0.1, shape))
    squares = moments(above, below).sum(axis=(1, 2))
    patients = moments(above.sum(axis=1), below.sum(axis=1)).sum(axis=1)

    ratio, margin = ratio_and_margin([squares, patients])

    assert 0.93 < np.mean(abs(ratio - 0.7) < margin) < 0.99
