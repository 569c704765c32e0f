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
def small_study(tmp_path_factory):
    """A generated study of two small slides by three simulated people, and an unseen slide."""
    from svgpcr.simulate.study import write_study

    return write_study(tmp_path_factory.mktemp("small"), small=True)


@pytest.fixture(scope="session")
def small_model(small_study, svgpcr, private_cache, tmp_path_factory):
    """The path of a model trained on `small_study` by the real command."""
    path = tmp_path_factory.mktemp("model") / "small.svgpcr"
    svgpcr("train", small_study.folder, "-o", path)
    return path


@pytest.fixture(scope="session")
def bcss_model(data, svgpcr, private_cache, tmp_path_factory):
    """The path of a model trained on the experts' labels of the top half of a BCSS region."""
    from benchmarks.bcss import write_bcss_study

    folder = tmp_path_factory.mktemp("bcss")
    write_bcss_study(folder / "study", half="top")
    svgpcr("train", folder / "study", "-o", folder / "model")
    return folder / "model"


@pytest.fixture(scope="session")
def svgpcr():
    """Runs the command in this process, checks its exit status and returns click's result."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
