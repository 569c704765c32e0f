"""Fixtures for every test."""

import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from svgpcr_cli.main import main

pytest_plugins = ["stack.fixtures"]


@pytest.fixture(scope="session")
def data():
    """The folder of public test data, which is not part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SVGPCR_TEST_DATA", default))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"No test data at {folder}; set SVGPCR_TEST_DATA.")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SVGPCR_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def svgpcr():
    """Runs the command in this process, checks its exit status and returns click's result."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
