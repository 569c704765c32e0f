"""Posting layers to a real Girder on this machine, and reading slides and studies from it."""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from benchmarks.common import DATA, print_table, timed
from stack.girder import running_girder
from svgpcr.annotations.layers import layer_document
from svgpcr.annotations.vectorize.trace import trace
from svgpcr.grid import Grid
from svgpcr.simulate.study import write_study
from svgpcr.slides.local import LocalSlide
from svgpcr.study.survey import survey
from svgpcr_client import upload_study
from svgpcr_client.rest.items import ensure_item, ensure_large_image, upload_path
from svgpcr_client.rest.server import Server, in_parallel
from svgpcr_client.results.layers import Layer, post_layers
from svgpcr_client.results.storage import private_folder
from svgpcr_client.study.folder import GirderStudy
from svgpcr_client.study.slide import GirderSlide

REPEATS = 3


def median_s(work) -> float:
    return float(np.median([timed(work)[1] for _ in range(REPEATS)]))


def real_outlines(copies: int) -> dict:
    """A layer of real tissue outlines, on cells of 8 px, laid out `copies` times each way."""
    mask = np.array(Image.open(sorted((DATA / "bcss" / "masks_only").iterdir())[0]))
    polygons = trace(np.tile(mask[::8, ::8], (copies, copies)), Grid(8)).polygons
    named = {f"class {code}": found for code, found in polygons.items()}
    vertices = sum(int(shapely.get_num_coordinates(found).sum()) for found in named.values())
    return layer_document("Benchmark", named, {}, {"kind": "tissue", "vertices": vertices})


def posting(server: Server, item: dict):
    results = private_folder(server)
    for copies in (1, 4, 12):
        document = real_outlines(copies)

        def plain_post(document=document):
            server.attempt(
                "", lambda c: c.post("annotation", {"itemId": item["_id"]}, json=document)
            )

        post = partial(post_layers, results, item, [Layer(document)])
        post()
        yield (
            len(document["elements"]),
            document["attributes"]["svgpcr"]["vertices"],
            len(json.dumps(document)) / 1e6,
            median_s(post),
            median_s(partial(post, share=True)),
            median_s(plain_post),
        )


def reading(server: Server, folder: dict):
    path = sorted((DATA / "bcss" / "slides").iterdir())[0]
    item = ensure_item(server, folder, path.name)
    ensure_large_image(server, item, upload_path(server, item, path))
    served = GirderSlide(server, server.get(f"item/{item['_id']}"))
    for name, slide in (("Girder", served), ("The file", LocalSlide(path))):
        whole = slide.header.level_box(1)
        read = partial(slide.read, downsample=1)
        seconds = median_s(partial(in_parallel, read, list(whole.tiles(1024))))
        yield name, whole.width * whole.height / 1e6 / seconds


def main() -> None:
    with running_girder() as girder, tempfile.TemporaryDirectory() as scratch:
        account = girder.add_user("benchmark")
        server = Server(girder.api_url, account.job_token())
        folder = girder.add_folder("Study", {account.id: 2})
        local = write_study(Path(scratch)).folder
        uploaded, upload_s = timed(partial(upload_study, server, local, folder["_id"]))
        survey_s = median_s(lambda: survey(GirderStudy(server, folder)).fingerprint())
        print_table(
            "The demo study on Girder",
            ["Upload (s)", "Read all outlines (s)"],
            [(upload_s, survey_s)],
        )
        print_table("Reading pixels", ["From", "Mpx/s"], reading(server, folder))
        print_table(
            "Posting a layer, reading it back and replacing the earlier one",
            ["Polygons", "Vertices", "MB", "Private (s)", "Shared (s)", "A bare POST (s)"],
            posting(server, uploaded.items["slide-1"]),
        )


if __name__ == "__main__":
    main()
