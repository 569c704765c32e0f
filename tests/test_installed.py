"""The package as users get it, run outside the checkout."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]


def run(*command, **settings):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **settings).stdout


def wheel(folder):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("This is not a git checkout.")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_runs_once_installed(tmp_path, source):
    """The new environment borrows this one's dependencies, but cannot see the checkout."""
    home = tmp_path / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", home)
    packages = next(home.glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = home / "bin" / "python"
    flags = "--no-deps", "--no-build-isolation", "--ignore-installed"
    run(python, "-m", "pip", "install", *flags, source(tmp_path), cwd=tmp_path)

    found = run(python, "-c", "import svgpcr; print(svgpcr.__file__)", cwd=tmp_path)
    assert found.startswith(str(packages))
    assert "majority vote" in run(home / "bin" / "svgpcr", "demo", cwd=tmp_path).lower()
    assert list((tmp_path / "svgpcr-demo").rglob("*.html"))
