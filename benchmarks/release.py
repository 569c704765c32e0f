"""Release 0.1.1 from this repository's history, run with today's dependencies."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import platformdirs

from benchmarks.common import Finished, run_python

COMMIT = "a591962"
READERS = "large-image-source-pil", "large-image-source-tifffile"
"""It needs these, and today's svgpcr does not."""
TODAY = Path(__file__).parents[1]


def release() -> Path:
    """Its source, unpacked at first use and kept."""
    folder = platformdirs.user_cache_path("svgpcr-benchmarks", ensure_exists=True) / COMMIT
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=TODAY)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        subprocess.run(["tar", "-x"], input=archive, cwd=draft, check=True)
        install = sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", draft
        subprocess.run([*install, *READERS], check=True)
        draft.rename(folder)
    return folder


def run_cold(source: Path, *arguments: object, **environment: str) -> Finished:
    """Runs the `svgpcr` command of the code in `source`, with an empty cache."""
    paths = os.pathsep.join(str(source / part) for part in ("", "client", "cli"))
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, environment, PYTHONPATH=paths, SVGPCR_CACHE=cache),
    ):
        return run_python("-P", "-m", "svgpcr_cli", *arguments)
