"""A map that is too intricate for polygons, as the viewer really paints it."""

import io
from dataclasses import replace

import numpy as np
import pytest
import shapely
from PIL import Image

from svgpcr.annotations.layers import is_untouched
from svgpcr.grid import Box, Grid
from svgpcr.maps.tissue_map import TissueMap
from svgpcr.simulate.slide import write_slide
from svgpcr.slides.local import LocalSlide
from svgpcr.slides.tissue import TissueMask
from svgpcr_client.rest.server import Server
from svgpcr_client.results.layers import post_layers
from svgpcr_client.results.storage import private_folder
from svgpcr_client.runner.maps import tissue_layer

pytestmark = pytest.mark.dsa

ADD_STYLE = """() => {
    new girder.plugins.histomicsui.collections.StyleCollection().create({ id: 'fat' });
}"""


def test_each_class_is_painted_in_its_place_and_viewing_is_no_edit(dsa, visit, tmp_path):
    path, person = tmp_path / "white.tiff", dsa.server.add_user("intricate")
    write_slide(path, np.full((1024, 1024, 3), 255, np.uint8), 0.5)
    folder, admin = dsa.server.add_folder("Intricate", {person.id: 0}), dsa.server.admin.client
    item = admin.getItem(admin.uploadFileToFolder(folder["_id"], str(path))["itemId"])
    tumor = np.zeros((40, 50), np.uint8)
    tumor[:20] = 255
    tissue_map = TissueMap(
        LocalSlide(path),
        classes=("stroma", "tumor"),
        colors={"stroma": "#0000ff", "tumor": "#ff0000"},
        model_hash="0",
        region=shapely.box(320, 400, 720, 720),
        tissue=TissueMask(Grid(16), np.full((64, 64), 255, np.uint8)),
        cell_grid=Grid(8, 320, 400),
        probabilities=np.dstack([255 - tumor, tumor]),
        novel=np.zeros_like(tumor),
        blocks=(Box(0, 0, 50, 40),),
    )
    vars(tissue_map)["traced"] = replace(tissue_map.traced, coarsened=True)
    results = private_folder(Server(dsa.server.api_url, person.job_token()))
    layer = tissue_layer(tissue_map, tissue_map.document(), results)
    [layer_id] = post_layers(results, item, [layer])

    with visit(person, item["_id"]) as viewer:
        # HistomicsUI saves a pixelmap that it shows, with the browser's own styles added.
        viewer.page.evaluate(ADD_STYLE)
        with viewer.page.expect_response(lambda reply: reply.request.method in ("PUT", "PATCH")):
            viewer.reload()
        viewer.page.wait_for_function(
            "painter.viewer.layers().some(layer => layer instanceof geo.pixelmapLayer)"
        )
        viewer.zoom_in(shift_px=0)
        screen = Image.open(io.BytesIO(viewer.page.screenshot())).convert("RGB")

        def tint(*base_xy):
            red, _, blue = screen.getpixel(viewer.on_screen(*base_xy))
            return "red" if red > blue + 20 else "blue" if blue > red + 20 else None

        down = [tint(330, y) for y in (390, 410, 550, 570, 710, 730)]
        across = [tint(x, 500) for x in (310, 330, 710, 730)]

    assert down == [None, "red", "red", "blue", "blue", None]
    assert across == [None, "red", "red", None]
    assert is_untouched(person.client.get(f"annotation/{layer_id}"))
