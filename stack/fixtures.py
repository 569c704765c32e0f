"""The pytest plugin that gives tests a real Girder."""

import os
import signal
from collections.abc import Iterator

import pytest

from stack.girder import Server, running_girder
from stack.installs import UnavailableError


@pytest.fixture(scope="session")
def girder_server() -> Iterator[Server]:
    """Girder 3, or 5 if SVGPCR_TEST_GIRDER says so. Tests share it, so each picks new names."""
    try:
        with running_girder(int(os.environ.get("SVGPCR_TEST_GIRDER", 3))) as server:
            yield server
    except UnavailableError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


def pytest_configure() -> None:
    """A run that is told to end still stops its servers."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    for item in items:
        if "girder_server" in item.fixturenames:
            item.add_marker("girder")
