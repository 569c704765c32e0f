import subprocess
import sys

import pytest
import torch

from svgpcr_cli.main import COMMANDS


def test_help_imports_nothing_heavy():
    run = [sys.executable, "-X", "importtime", "-m", "svgpcr_cli", "--help"]
    done = subprocess.run(run, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"torch", "numpy", "requests", "large_image"}
    assert all(command in done.stdout for command in COMMANDS)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--overlap", "95"], "overlap must be from 0.0 to 0.99"),
        (["--overlap", "nan"], "overlap must be"),
        (["--mpp", "353"], "mpp must be"),
        (["--region", "5000,5000,10,10"], "outside unseen.tiff"),
        (["--as-annotator", "nobody"], "It knows careful, careless"),
        pytest.param(
            ["--device", "cuda"],
            "no GPU",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="This machine has a GPU."),
        ),
    ],
)
def test_a_bad_option_is_one_line_and_no_output(
    svgpcr, small_model, small_study, tmp_path, flags, named
):
    result = svgpcr("predict", small_model, small_study.held_out, "-o", tmp_path, *flags, status=1)
    (line,) = result.stderr.splitlines()
    assert named in line
    assert not list(tmp_path.iterdir())
