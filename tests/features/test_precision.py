"""Every faster path against float32 on the CPU, on real tissue that the model has not seen."""

import os
import subprocess
import sys

import numpy as np
import pytest
import shapely
import torch

from benchmarks.bcss import slide_path, truth_shapes
from benchmarks.prediction import AVX2_ONLY
from benchmarks.release import TODAY
from svgpcr.hardware import has_bfloat16
from svgpcr.maps.dice import dice, shapes_of
from tests.maps.helpers import agreement, mapped

TRUTH_HALF = "bottom"
needs_int8 = pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="No AVX2.")
needs_bfloat16 = pytest.mark.skipif(not has_bfloat16(), reason="No bfloat16.")


@pytest.fixture(scope="module")
def truth(data):
    return truth_shapes("A0D2", half=TRUTH_HALF)


@pytest.fixture(scope="module")
def region(truth):
    return shapely.envelope(shapely.GeometryCollection(list(truth.values())))


@pytest.fixture(scope="module")
def outcome(bcss_model, truth, region):
    def run(model=bcss_model, **settings):
        tissue_map = mapped(model, slide_path("A0D2"), region, **settings)
        return tissue_map.labels, np.mean(list(dice(shapes_of(tissue_map), truth).values()))

    return run


@pytest.fixture(scope="module")
def exact(outcome):
    return outcome(device="cpu", precision="float32")


@pytest.mark.parametrize(
    ("device", "precision"),
    [
        pytest.param("cpu", "int8", marks=needs_int8),
        pytest.param("cpu", "bfloat16", marks=needs_bfloat16),
        *(
            pytest.param("cuda", each, marks=pytest.mark.cuda)
            for each in ("auto", "bfloat16", "float32")
        ),
    ],
)
def test_a_faster_path_gives_the_same_map(outcome, exact, device, precision):
    labels, score = outcome(device=device, precision=precision)
    print(f"{agreement(labels, exact[0]):.4f} agree; Dice {score:.4f} against {exact[1]:.4f}")
    assert agreement(labels, exact[0]) >= 0.99
    assert score >= exact[1] - 0.005
    assert exact[1] > 0.7


@needs_int8
def test_a_processor_with_only_avx2_gives_the_same_map(bcss_model, region, exact, tmp_path):
    """Its 8-bit sums saturate unless the weights are kept small."""
    script = (
        "import sys, numpy, shapely; from tests.maps.helpers import mapped;"
        "model, slide, region, labels = sys.argv[1:];"
        "found = mapped(model, slide, shapely.from_wkt(region), device='cpu', precision='int8');"
        "numpy.save(labels, found.labels)"
    )
    arguments = bcss_model, slide_path("A0D2"), region.wkt, tmp_path / "labels.npy"
    command = [sys.executable, "-c", script, *arguments]
    subprocess.run(command, env=os.environ | AVX2_ONLY, cwd=TODAY, check=True)
    assert agreement(np.load(tmp_path / "labels.npy"), exact[0]) >= 0.99


@pytest.mark.cuda
def test_a_gpu_short_of_memory_takes_smaller_blocks(outcome):
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    roomy, _ = outcome(device="cuda")
    half_share = torch.cuda.max_memory_allocated() / 2 / torch.cuda.mem_get_info()[1]
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(half_share)
    try:
        cramped, _ = outcome(device="cuda")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > 0
    assert agreement(roomy, cramped) > 0.999
