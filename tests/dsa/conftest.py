"""The whole archive, with the image installed and the demo study loaded, and a browser."""

import os
from pathlib import Path

import pytest

from stack.browser import open_slide, running_browser
from stack.dsa import running_dsa
from stack.installs import UnavailableError
from stack.study import load_study
from svgpcr.simulate.study import write_study


@pytest.fixture(scope="package")
def dsa():
    try:
        with running_dsa() as running:
            yield running
    except UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="package")
def svgpcr_as(dsa, svgpcr):
    """Runs the command with a person's API key."""

    def run(person, *arguments, status=0):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("GIRDER_API_URL", dsa.server.api_url)
            patch.setenv("GIRDER_API_KEY", person.api_key())
            return svgpcr(*arguments, status=status)

    return run


@pytest.fixture(scope="package")
def installation(dsa, svgpcr_as):
    """What `svgpcr dsa install` printed."""
    return svgpcr_as(dsa.server.admin, "dsa", "install", dsa.image).stdout


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="package")
def study(dsa, installation, demo):
    return load_study(dsa.server, "Demo study", demo.folder, demo.held_out)


@pytest.fixture(scope="package")
def visit(dsa):
    """Opens a slide in Chromium, as a person."""
    with running_browser() as browser:
        yield lambda person, slide_id: open_slide(browser, dsa.server, person.login, slide_id)


@pytest.fixture(scope="package")
def screenshot(tmp_path_factory):
    """SVGPCR_SCREENSHOTS=docs/images renews the pictures in the pathologist's page."""
    folder = Path(os.environ.get("SVGPCR_SCREENSHOTS") or tmp_path_factory.mktemp("screenshots"))

    def take(viewer, name):
        girders_notices = ".g-progress-widget-container { display: none; }"
        viewer.page.screenshot(path=folder / f"{name}.jpg", quality=50, style=girders_notices)

    return take
