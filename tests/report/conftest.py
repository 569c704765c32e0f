"""Real models, trained on two small generated slides that each test has its own crowd draw on."""

import csv
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from stack.browser import running_browser
from svgpcr.simulate.study import write_drawing, write_study


@dataclass(frozen=True)
class Trained:
    study: Path
    model: Path


@dataclass(frozen=True)
class Report:
    page: Path

    def table(self, name):
        return read_table(self.page.parent / f"{self.page.stem}-tables" / f"{name}.csv")

    def by_annotator(self):
        return {row["annotator"]: row for row in self.table("people")}

    def findings(self):
        return [row["finding"] for row in self.table("design")]


def read_table(path):
    with path.open(encoding="utf-8", newline="") as table:
        return list(csv.DictReader(table))


@pytest.fixture(scope="session", name="read_table")
def read_table_fixture():
    return read_table


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("generated"), small=True)


@pytest.fixture(scope="session")
def three(generated, svgpcr, tmp_path_factory):
    """careful, careless and overcalls-tumor."""
    model = tmp_path_factory.mktemp("three") / "model"
    svgpcr("train", generated.folder, "-o", model)
    return Trained(generated.folder, model)


@pytest.fixture(scope="session")
def trained_on(generated, svgpcr, tmp_path_factory):
    """Trains on what each person's function makes of a slide's name and its true shapes."""

    def train(people, *arguments, slides=None):
        study = tmp_path_factory.mktemp("study")
        for slide, name in (slides or {"slide-1": "slide-1", "slide-2": "slide-2"}).items():
            shutil.copyfile(generated.folder / f"{slide}.tiff", study / f"{name}.tiff")
            for person, draw in people.items():
                if shapes := draw(slide, generated.truth[slide]):
                    write_drawing(study, person, name, shapes)
        model = tmp_path_factory.mktemp("model") / "model"
        svgpcr("train", study, "-o", model, *arguments)
        return Trained(study, model)

    return train


@pytest.fixture(scope="session")
def report_of(svgpcr, tmp_path_factory):
    def write(trained, *arguments):
        page = tmp_path_factory.mktemp("report") / "report.html"
        svgpcr("report", trained.model, "-o", page, *arguments)
        return Report(page)

    return write


@pytest.fixture(scope="module")
def opened():
    """Opens a page in Chromium with no network, and fails on any request, dialog or complaint."""
    with running_browser() as browser:

        def open_page(path, width_px=1200):
            page = browser.new_page(offline=True, viewport={"width": width_px, "height": 900})
            requests, trouble = [], []
            page.on("request", lambda request: requests.append(request.url))
            for event in "console", "dialog", "pageerror":
                page.on(event, lambda what: trouble.append(what))
            page.goto(path.as_uri())
            assert not trouble
            assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
            return page

        yield open_page
