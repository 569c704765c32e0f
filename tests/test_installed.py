"""The package as users get it, run outside the checkout."""

import ast
import subprocess
import sys
import sysconfig
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.slides.writers import ome, picture

CHECKOUT = Path(__file__).parents[1]
INDIRECT = "histomicstk", "transformers", "linear_operator", "pydantic_core"
"""Extras, and what gpytorch and pydantic bring."""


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
    slide = ome(tmp_path / "s.ome.tif", picture(), compression="jpeg2000")
    script = f"from svgpcr.slides.local import LocalSlide; print(LocalSlide('{slide}').header.mpp)"
    assert run(python, "-c", script, cwd=tmp_path) == "0.5\n"


def test_all_that_the_package_imports_is_declared():
    """A borrowed environment would hide a missing dependency."""
    setup = ast.parse((CHECKOUT / "setup.py").read_text())
    given = {node.arg: node.value for node in ast.walk(setup) if isinstance(node, ast.keyword)}
    declared = {Requirement(one).name for one in ast.literal_eval(given["install_requires"])}
    sources = (
        path for top in ("svgpcr", "client", "cli") for path in (CHECKOUT / top).rglob("*.py")
    )
    modules = {module for path in sources for module in imported_by(path)}
    modules -= {*sys.stdlib_module_names, "svgpcr", "svgpcr_client", "svgpcr_cli", *INDIRECT}
    providers = packages_distributions()
    assert not {
        one for one in modules if declared.isdisjoint(map(canonicalize_name, providers[one]))
    }


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.split(".")[0]
