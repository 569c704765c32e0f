import os
import subprocess
import sys

import pytest
import torch

from svgpcr.errors import OptionError
from svgpcr.hardware import choose_device
from svgpcr.options import RunOptions


def test_a_gpu_that_torch_lists_but_cannot_use_gives_way_to_the_cpu(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with ...")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert choose_device(RunOptions()).type == "cpu"
    with pytest.raises(OptionError, match=r"no kernel image is available\)\. Use --device cpu"):
        choose_device(RunOptions(device="cuda"))


def test_the_library_leaves_its_callers_threads_alone(monkeypatch):
    before = torch.get_num_threads()
    torch.set_num_threads(os.cpu_count() + 1)
    try:
        choose_device(RunOptions())
        assert torch.get_num_threads() == os.cpu_count() + 1
    finally:
        torch.set_num_threads(before)


@pytest.mark.skipif(os.cpu_count() < 2, reason="One core cannot be limited.")
def test_a_tuned_process_keeps_to_its_cpu_limit_without_importing_torch():
    script = (
        "import os, sys; from svgpcr.hardware import tune_process; tune_process();"
        "print(os.environ['OMP_NUM_THREADS'], 'torch' in sys.modules)"
    )
    limited = {**os.environ, "LOKY_MAX_CPU_COUNT": "1"}
    limited.pop("OMP_NUM_THREADS", None)
    output = subprocess.check_output([sys.executable, "-c", script], env=limited, text=True)
    assert output.split() == ["1", "False"]
