import numpy as np
import pytest

import svgpcr
from svgpcr.tables import write_csv
from svgpcr.workflows.measure.intervals import margin
from tests.maps.helpers import painted, stripes

HEADER = ["method", "model", "slide", "patient", "truth", "drawn_in_full"]


@pytest.mark.parametrize("patients", [9, 19, 60])
def test_a_margin_covers_nine_in_ten_new_patients_whatever_the_errors(patients):
    errors = np.abs(np.random.default_rng(0).standard_cauchy((2000, patients + 1)))
    covered = [new <= margin(seen, range(patients)) for new, *seen in errors]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.02)


def test_many_slides_of_one_patient_count_as_one():
    errors, patients = [0.01] * 200 + [0.2] * 9, ["same"] * 200 + list("abcdefghi")
    assert margin(errors, patients) == 0.2


@pytest.mark.parametrize(
    ("method", "model", "patients", "in_full", "has_interval"),
    [
        ("svgpcr", "", "abcdefghi", True, True),
        ("svgp-gold", "", "abcdefghi", True, True),
        ("svgp-mv", "0123456789abcdef", "abcdefghi", True, True),
        ("svgpcr", "another", "abcdefghi", True, False),
        ("svgpcr", "", "abcdefghH", True, False),
        ("svgpcr", "", "abcdefghi", False, False),
    ],
)
def test_only_enough_patients_drawn_in_full_give_an_interval(
    tmp_path, method, model, patients, in_full, has_interval
):
    rows = [
        [method, model, f"slide-{at}", patient, True, in_full, 0.01 * at, -0.01 * at]
        for at, patient in enumerate(patients)
    ]
    write_csv(
        tmp_path / "by_slide.csv", [*HEADER, "share_error(stroma)", "share_error(tumor)"], rows
    )
    painted(tmp_path / "s.tiff", stripes((1, 2), (2, 38))).save(tmp_path)
    measured = svgpcr.measure(tmp_path, evaluation=tmp_path)
    row = measured.to_frame().iloc[0]
    assert ("tumor_share_low" in row) == has_interval != bool(measured.warnings)
    if has_interval:
        assert [row.tumor_share_low, row.tumor_share_high] == pytest.approx([0.87, 1])
    document = tmp_path / "s.json"
    document.write_bytes(document.read_bytes().replace(b'"kind":"tissue"', b'"kind":"consensus"'))
    assert "tumor_share_low" not in svgpcr.measure(tmp_path, evaluation=tmp_path).to_frame()


@pytest.mark.parametrize("likeness", [0, 0.5, 1])
def test_coverage_holds_however_alike_one_patients_slides_are(likeness):
    random = np.random.default_rng(0)
    shared, own = random.normal(size=(1000, 13, 1)), random.normal(size=(1000, 13, 3))
    errors = np.abs(likeness * shared + (1 - likeness) * own)
    patients = np.arange(12).repeat(3)
    covered = [study[0] <= margin(study[1:].ravel(), patients) for study in errors]
    assert np.mean(covered) == pytest.approx(0.91, abs=0.03)
