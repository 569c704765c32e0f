from types import SimpleNamespace

import pytest
import shapely
from shapely import box

from svgpcr.errors import StudyError
from svgpcr.slides.slide import Header
from svgpcr.study.survey import SlideSurvey, Survey
from svgpcr.workflows.evaluate.patients import by_patient
from svgpcr.workflows.evaluate.splits import bands, drawn_area, hold_out, shared_halves

SIDE_BY_SIDE = {"a": box(0, 0, 1500, 1000), "b": box(1500, 0, 2000, 1000)}


def gap_px(slide):
    return 100


def survey_of(drawn, copies=(), patients=None):
    """Splits read no pixels, so a slide here is a header and a fingerprint."""
    header = Header("slide.tiff", 4000, 4000, 0.5, 1, (1,))
    slides = tuple(
        SlideSurvey(
            name,
            SimpleNamespace(header=header, fingerprint="copied" if name in copies else name),
            by,
            (patients or {}).get(name),
        )
        for name, by in drawn.items()
    )
    people = sorted({person for by in drawn.values() for person in by})
    return Survey(slides, ("a", "b"), {}, tuple(people))


def names(survey):
    return {slide.name for slide in survey.slides}


@pytest.mark.parametrize("seed", range(4))
def test_each_scored_slide_is_tested_once_and_never_beside_its_copy(seed):
    drawn = {name: {"expert": SIDE_BY_SIDE} for name in "12345"}
    drawn |= {name: {"student": SIDE_BY_SIDE} for name in ("copy", "unscored")}
    folds = by_patient(survey_of(drawn, copies=("1", "copy")), ["expert"], ["student"], 3, seed)
    assert sorted(name for fold in folds for name in names(fold.test)) == [*"12345", "copy"]
    for fold in folds:
        assert names(fold.train) == drawn.keys() - names(fold.test)
        assert ("1" in names(fold.test)) == ("copy" in names(fold.test))


@pytest.mark.parametrize(
    "second", [{"student": SIDE_BY_SIDE}, {"expert": {"a": box(0, 0, 500, 500)}}]
)
def test_slides_are_too_few_if_one_has_all_the_truth_or_all_of_a_class(second):
    survey = survey_of({"1": {"expert": SIDE_BY_SIDE}, "2": second})
    assert by_patient(survey, ["expert"], ["expert"], 2, seed=0) == []


def test_slides_are_too_few_if_the_crowd_drew_on_only_one():
    drawn = {name: {"expert": SIDE_BY_SIDE} for name in "12345"}
    drawn["1"]["student"] = SIDE_BY_SIDE
    assert by_patient(survey_of(drawn), ["expert"], ["student"], 2, seed=0) == []


@pytest.mark.parametrize("n_folds", [2, 3])
def test_bands_are_equal_hold_every_class_and_keep_their_distance(n_folds):
    drawn = {"expert": SIDE_BY_SIDE, "student": {"a": box(0, 0, 2000, 1000)}}
    survey = survey_of({"1": drawn})
    for areas in bands(survey, ["expert"], n_folds, gap_px):
        fold = hold_out(survey, areas, gap_px)
        (train,), (test,) = fold.train.slides, fold.test.slides
        assert drawn_area(test).area == pytest.approx(2e6 / n_folds)
        assert train.drawn["expert"].keys() == test.drawn["expert"].keys() == {"a", "b"}
        assert 100 <= drawn_area(train).distance(drawn_area(test)) <= 110


def test_the_gap_holds_at_a_slanted_edge_and_on_a_copy_of_the_slide():
    everything = {"x": {"a": box(0, 0, 2000, 2000)}}
    survey = survey_of({"1": everything, "2": everything}, copies=("1", "2"))
    diamond = shapely.Point(1000, 1000).buffer(400, quad_segs=1)
    fold = hold_out(survey, {"1": diamond}, gap_px)
    assert names(fold.train) == {"1", "2"}
    for slide in fold.train.slides:
        assert not drawn_area(slide).intersects(shapely.Point(1200 + 99, 1200 + 99))
        assert drawn_area(slide).intersects(shapely.Point(1200 + 110, 1200 + 110))


def test_shared_regions_are_dealt_into_halves_and_neighbours_share_nothing():
    shared = [box(left, 0, left + 400, 400) for left in range(0, 4000, 1000)]
    first = shapely.union_all([*shared, box(0, 1000, 505, 1500)])
    second = shapely.union_all([*shared, box(500, 1000, 1000, 1500)])
    halves = shared_halves(survey_of({"1": {"x": {"a": first}, "y": {"b": second}}}))
    assert [half["1"].area for half in halves] == pytest.approx([320_000, 320_000])
    assert (halves[0]["1"] | halves[1]["1"]).equals(shapely.union_all(shared))


def test_a_lone_shared_region_is_cut_in_two():
    halves = shared_halves(survey_of({"1": {"x": SIDE_BY_SIDE, "y": SIDE_BY_SIDE}}))
    assert [half["1"].area for half in halves] == pytest.approx([1e6, 1e6])


def test_people_who_never_overlap_have_no_shared_halves():
    survey = survey_of({"1": {"x": SIDE_BY_SIDE}, "2": {"y": SIDE_BY_SIDE}})
    with pytest.raises(StudyError, match="No region was drawn by two"):
        shared_halves(survey)


@pytest.mark.parametrize("n_folds", [2, 3, 20])
def test_no_patient_is_on_both_sides_however_many_folds_are_asked_for(n_folds):
    patients = {f"{patient}{slide}": patient for patient in "abcdef" for slide in "12"}
    patients["a2"] = "A"
    drawn = {name: {"expert": SIDE_BY_SIDE} for name in patients}
    drawn["b2"] = {"student": SIDE_BY_SIDE}
    folds = by_patient(survey_of(drawn, patients=patients), ["expert"], ["expert"], n_folds, 0)
    assert len(folds) == min(n_folds, 6)
    assert sorted(name for fold in folds for name in names(fold.test)) == sorted(patients)
    for fold in folds:
        trained, tested = ({name[0] for name in names(side)} for side in (fold.train, fold.test))
        assert trained == set("abcdef") - tested
