"""Small studies on disk, read through the real command."""

import json

import numpy as np
import pytest

from svgpcr.study.local import LocalStudy
from svgpcr.study.survey import survey
from tests.annotations import writers

SLIDE = writers.image(np.full((1200, 1500, 3), 200, np.uint8))


class Folder:
    """A study with one slide, s.png, of 1500 × 1200 pixels."""

    def __init__(self, path, svgpcr):
        self.path, self._svgpcr = path, svgpcr
        self.add_slide("s.png")

    def add_slide(self, name):
        self.write(name, SLIDE)

    def write(self, name, content):
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(content)

    def draw(self, *elements, by="a", on="s", **more):
        self.write(f"annotations/{by}/{on}.json", writers.document(*elements, **more))

    def check(self, *flags):
        return json.loads(self._svgpcr("check", self.path, "--json", *flags).stdout)

    def areas(self, by="a"):
        return self.check()["slides"].get("s", {}).get(by, {})

    def warnings(self):
        return "\n".join(self.check()["warnings"])

    def error(self, *flags):
        """The last line that the failing command prints."""
        line = self._svgpcr("check", self.path, *flags, status=1).stderr.splitlines()[-1]
        assert "Error: " in line
        return line

    def survey(self, *experts):
        return survey(LocalStudy(self.path), experts)


@pytest.fixture
def study(tmp_path, svgpcr):
    return Folder(tmp_path / "study", svgpcr)
