"""Every annotation format, from bytes to one person's valid, disjoint votes."""

import json

import numpy as np
import shapely

from svgpcr.annotations.formats import read_annotations
from svgpcr.annotations.formats.geojson import qupath_json
from svgpcr.annotations.layers import layer_document
from svgpcr.grid import Stage
from svgpcr.slides.slide import Header
from svgpcr.study.config import ClassRule, StudyConfig
from svgpcr.study.rules import Tally
from svgpcr.study.study import credited
from tests.annotations import writers

CONFIG = StudyConfig(
    classes=(ClassRule("tumor", color="#ff0000", codes=(1,)), ClassRule("stroma", codes=(2,))),
    undrawn="stroma",
)
HEADER = Header("slide.tiff", 48, 48, 0.25, 1, (1,), stage=Stage((24, 24), (0, 0), (250, 250)))
SUFFIXES = {b"<": ".xml", b"\x89": ".png", b"I": ".tif"}


def parse(content):
    source = "slide" + SUFFIXES.get(content[:1], ".json")
    drawings = read_annotations(content, source, CONFIG.mask_key, HEADER)
    tally = Tally(CONFIG)
    work = tally.read([credited(drawing, CONFIG) for drawing in drawings], HEADER)
    for areas in tally.votes(work, HEADER).values():
        geometries = list(areas.values())
        assert shapely.is_valid(geometries).all()
        assert shapely.area(geometries).sum() <= shapely.union_all(geometries).area + 0.01


def seeds():
    shapes = [
        ("stroma", shapely.box(0, 0, 40, 40) - shapely.box(2, 2, 9, 9)),
        ("tumor", shapely.Polygon([(10, 10), (60, 12), (30, 30), (12, 28)])),
    ]
    yield from (write(shapes) for _, write in writers.OUTLINE_FORMATS.values())
    ring = writers.freehand([(-4000, -4000), (4000, -3000), (0, 5000)])
    yield writers.ndpa(
        ("tumor", "freehand", ring),
        ("tumor", "freehand", writers.freehand([(0, 0), (3000, 100)], closed=0)),
        ("stroma", "circle", "<x>0</x><y>0</y><radius>900</radius>"),
        ("stroma", "pin", "<x>100</x><y>100</y>"),
    )
    marks = shapely.LineString([(1, 1), (30, 9), (4, 40)]), shapely.MultiPoint([(5, 5), (9, 30)])
    yield writers.qupath([("tumor", mark) for mark in marks])
    yield qupath_json({"tumor": [shapes[1][1]]}, {"tumor": "#ff0000"})
    box = {"center": [20, 20, 0], "width": 20, "height": 9, "rotation": 0.5}
    drawing = writers.document(
        writers.polyline([(0, 0), (30, 30), (30, 0), (0, 30), (1, 1)], "tumor", closed=False),
        {"type": "rectangle", "group": "roi", "lineColor": "rgba(1,2,3,0.5)", **box},
        {"type": "ellipse", "label": {"value": "exclude"}, **box},
        {"type": "circle", "center": [9, 9, 0], "radius": 5, "group": "fat"},
        attributes={"annotator": "careful-1"},
    )
    layer = layer_document("Adopted", {"tumor": [shapes[0][1]]}, {"tumor": "#ff0000"}, {})
    yield json.dumps([writers.exported(drawing, "5d63"), layer]).encode()
    mask = (
        np.random.default_rng(0).integers(3, size=(6, 6), dtype=np.uint8).repeat(8, 0).repeat(8, 1)
    )
    yield from (writers.image(mask, mode) for mode in ("L", "P", "RGBA", "I;16"))
    yield writers.image(mask, kind="TIFF")
    yield writers.image(mask.astype(np.float32), kind="TIFF")
    yield writers.image(np.array([[0, 0, 0], [255, 0, 0], [255] * 3], np.uint8)[mask])
