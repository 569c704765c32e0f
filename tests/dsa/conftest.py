"""The whole archive, with the image installed and the demo study loaded, and a browser."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from playwright.sync_api import expect

from stack.browser import PATIENCE_MS, open_slide, running_browser
from stack.dsa import running_dsa
from stack.installs import UnavailableError
from stack.study import load_study
from svgpcr.simulate.study import write_study
from tests.dsa.helpers import SLIDE, last_job

expect.set_options(timeout=PATIENCE_MS)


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
    """SVGPCR_SCREENSHOTS=docs/images renews the pictures in the docs."""
    scratch = tmp_path_factory.mktemp("screenshots")

    def take(viewer, name, for_docs=True):
        folder = Path((for_docs and os.environ.get("SVGPCR_SCREENSHOTS")) or scratch)
        viewer.settle()
        girders_notices = ".g-progress-widget-container { display: none; }"
        viewer.page.screenshot(path=folder / f"{name}.jpg", quality=50, style=girders_notices)

    return take


@dataclass(frozen=True)
class Click:
    people_listed: list[str]
    job_id: str
    layer_id: str
    shapes_painted: int
    legend: list[list[str]]
    report_url: str
    report_text: str


@pytest.fixture(scope="package")
def anna(study):
    """A pathologist who may annotate the demo study, but not write to it."""
    return study.annotators["careful-1"]


@pytest.fixture(scope="package")
def click(study, anna, visit, screenshot):
    """Her first press of Run, which trains the model that other tests use."""
    with visit(anna, study.slide_ids[SLIDE]) as viewer:
        viewer.open_dialog()
        people = viewer.dialog.locator(".svgpcr-people td:first-child").all_inner_texts()
        expect(viewer.dialog.get_by_text("Latest report")).to_be_hidden()
        viewer.dialog.get_by_label("Whole slide").check()
        screenshot(viewer, "dialog")
        layer_id, legend = viewer.run(), viewer.legend()
        screenshot(viewer, "map")
        report_text = viewer.text_behind("Latest report")
        report_url = viewer.dialog.get_by_text("Latest report").get_attribute("href")
        painted = viewer.drawn()[layer_id]
    return Click(people, last_job(anna)["_id"], layer_id, painted, legend, report_url, report_text)
