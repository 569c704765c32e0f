"""What a user would pick instead. The timed ones are scripts, in environments of their own."""

import subprocess
import sys
from pathlib import Path

import platformdirs

from benchmarks.common import run_python

PLAIN_TORCH = ("torch", "torchvision", "openslide-python", "openslide-bin")
PACKAGES = {"vgg_windows": PLAIN_TORCH, "tiatoolbox_segmentor": ("tiatoolbox==2.1.3",)}


def environment(rival: str) -> str:
    """The rival's Python, installed at first use and kept."""
    folder = platformdirs.user_cache_path("svgpcr-benchmarks") / rival
    python, finished = str(folder / "bin" / "python"), folder / "installed"
    if not finished.exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PACKAGES[rival]], check=True)
        finished.touch()
    return python


def rate_mpx_s(rival: str, *arguments: object) -> float:
    """Each script prints the megapixels of slide that it covers in a second, start-up apart."""
    script = Path(__file__).with_name(f"{rival}.py")
    return float(run_python(script, *arguments, python=environment(rival)).output.split()[-1])
