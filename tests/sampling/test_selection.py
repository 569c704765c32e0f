"""Large studies: everyone is heard, and the sample stays bounded."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import shapely

from svgpcr.grid import Grid
from svgpcr.sampling.selection import choose_blocks, drawn_blocks, inclusion_chances
from svgpcr.study.survey import SlideSurvey

LEFT, RIGHT = shapely.box(0, 0, 1024, 2048), shapely.box(1024, 0, 2048, 2048)


def chosen_from(slides):
    """Each block read, as its slide's name, its cells, and who drew what there."""
    survey = SimpleNamespace(slides=slides)
    drawn = drawn_blocks(survey, [Grid(8)] * len(slides), side_cells=64)
    return [(slides[at.slide].name, at.cells, drawn[at]) for at in choose_blocks(survey, drawn)]


def large_study(n_slides):
    """Twenty people take the slides in runs, and only the last slide has necrosis."""
    slides = []
    for index in range(n_slides):
        second = "necrosis" if index == n_slides - 1 else "stroma"
        drawn = {f"person-{20 * index // n_slides}": {"tumor": LEFT, second: RIGHT}}
        slides.append(SlideSurvey(f"slide-{index}", None, drawn))
    return slides


def test_every_slide_person_and_class_is_read_whatever_their_order():
    slides = large_study(300)
    chosen = chosen_from(slides)

    assert 300 < len(chosen) < 400
    assert len({name for name, *_ in chosen}) == 300
    labels = Counter(label for *_, labels in chosen for label in labels)
    assert len(labels) == 41 and labels["person-19", "necrosis"] == 8
    people = Counter(person for person, _ in labels.elements())
    assert min(people.values()) > 0.75 * len(chosen) / 20
    assert sorted(chosen_from(slides[::-1]), key=str) == sorted(chosen, key=str)


def test_more_slides_than_blocks_are_all_read():
    assert len({name for name, *_ in chosen_from(large_study(450))}) == 450


def test_an_edit_leaves_most_of_the_blocks_as_they_were():
    slides = large_study(100)
    edited = [SlideSurvey("new", None, {"newcomer": {"tumor": LEFT}}), *slides]
    before, after = ({block[:2] for block in chosen_from(each)} for each in (slides, edited))
    assert len(before & after) > 0.95 * len(before)


def test_a_class_of_few_cells_is_sampled_whole():
    said = np.r_[np.ones(400_000), np.full(300, 2)].astype(np.uint8)[:, None]
    chances = inclusion_chances(said, 60_000)
    assert 54_000 < chances.sum() <= 60_000
    assert (chances[-300:] == 1).all()


def test_the_votes_do_not_grow_with_the_people_on_a_spot():
    def votes(n_people):
        return n_people * inclusion_chances(np.ones((50_000, n_people), np.uint8), 60_000).sum()

    assert votes(10) == 500_000
    assert 500_000 < votes(40) <= 600_000 and 500_000 < votes(160) <= 600_000
