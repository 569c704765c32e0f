"""A folder, uploaded and mapped from the command line as one job a slide."""

import shutil

import pytest
from PIL import Image

from stack.dsa import WORKERS

pytestmark = pytest.mark.dsa


def test_two_workers_share_a_folder_and_a_rerun_skips_what_is_done(
    dsa, installation, svgpcr_as, small_study, tmp_path
):
    local, lead = (
        shutil.copytree(small_study.folder, tmp_path / "study"),
        dsa.server.add_user("lead"),
    )
    shutil.copy(small_study.held_out, local)
    Image.new("RGB", (600, 600), "pink").save(local / "no-pixel-size.png")
    folder = dsa.server.add_folder("Batch", {lead.id: 1})["_id"]
    svgpcr_as(lead, "dsa", "upload", local, folder)

    def outcomes():
        lines = svgpcr_as(lead, "dsa", "run", folder, status=1).stdout.splitlines()
        return {name: (job, *rest) for job, name, *rest in (line.split("\t") for line in lines)}

    first, again = outcomes(), outcomes()

    for outcome in (first.pop("no-pixel-size.png"), again.pop("no-pixel-size.png")):
        assert outcome[1] == "failed"
        assert "pixel size" in outcome[2]
    slides = ("slide-1.tiff", "slide-2.tiff", "unseen.tiff")
    assert {name: state for name, (_, state) in first.items()} == dict.fromkeys(slides, "done")
    assert {name: state for name, (_, state, _) in again.items()} == dict.fromkeys(
        slides, "skipped"
    )
    tasks = [dsa.server.admin.client.get(f"job/{job}")["celeryTaskId"] for job, _ in first.values()]
    for worker in WORKERS:
        log = (dsa.server.folder / f"worker-{worker}.log").read_text()
        assert any(f"[{task}] succeeded" in log for task in tasks), f"{worker} mapped no slide"
    written = svgpcr_as(lead, "dsa", "fetch", folder, "-o", tmp_path / "fetched").stdout
    assert all(slide.replace(".tiff", ".tissue.json") in written for slide in slides)
