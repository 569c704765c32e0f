"""Points and open lines vote for a thin area, in every format."""

import math

import numpy as np
import pytest
import shapely

from svgpcr.options import RunOptions, TrainOptions
from svgpcr.sampling.cells import sample_cells
from tests.annotations import writers
from tests.maps.helpers import save, texture
from tests.slides.writers import ndpi, picture

LINE, POINT = [(100, 100), (200, 100), (300, 100), (400, 100)], (300, 300)
AREAS = {"tumor": 300 * 16 + math.pi * 8**2, "stroma": math.pi * 20**2}
"""At 0.5 µm/px, of a line 8 µm wide and a point 20 µm wide."""


def layers(tag, pen, point):
    def layer(name, kind, points):
        vertices = "".join(f'<{tag} X="{x}" Y="{y}"/>' for x, y in points)
        region = f'<Region Type="{kind}"><Vertices>{vertices}</Vertices></Region>'
        return f'<Annotation Name="{name}"><Regions>{region}</Regions></Annotation>'

    return (
        f"<Annotations>{layer('tumor', pen, LINE)}{layer('stroma', point, [POINT])}</Annotations>"
    )


def nanometres(points):
    return [(500 * (x - 384), 500 * (y - 256)) for x, y in points]


def dot(group, x, y):
    return {"type": "point", "center": [x, y, 0], "group": group}


FILES = {
    "s.json": writers.document(writers.polyline(LINE, "tumor", False), dot("stroma", *POINT)),
    "s.geojson": writers.qupath(
        [("tumor", shapely.LineString(LINE)), ("stroma", shapely.MultiPoint([POINT]))]
    ),
    "s.xml": layers("Vertex", 0, 5),
    "s.annotations": layers("V", "Polygon", "Pin"),
    "s.ndpa": writers.ndpa(
        ("tumor", "freehand", writers.freehand(nanometres(LINE), closed=0)),
        ("stroma", "pin", "<x>{}</x><y>{}</y>".format(*nanometres([POINT])[0])),
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_a_line_and_a_point_are_marks(study, name):
    (study.path / "s.png").unlink()
    ndpi(study.path / "s.ndpi", picture())
    study.write(f"annotations/a/{name}", FILES[name])
    assert study.areas() == pytest.approx(AREAS, rel=0.03)
    assert study.survey().slides[0].drawn["a"]["stroma"].contains(shapely.Point(POINT))


@pytest.mark.parametrize("kind", ["Dot", "PointSet"])
def test_asaps_points_are_marks(study, kind):
    study.write(
        "annotations/a/s.xml",
        f'<ASAP_Annotations><Annotation Type="{kind}" PartOfGroup="stroma">'
        '<Coordinate Order="0" X="300,5" Y="300"/></Annotation></ASAP_Annotations>',
    )
    assert study.areas() == pytest.approx({"stroma": AREAS["stroma"]}, rel=0.03)


def test_beside_outlines_only_marks_of_known_classes_count(study):
    study.draw(writers.square("tumor", 0, 0, 100), by="b")
    study.draw(dot("tumor", 50, 50), dot("mitosis", 90, 90))
    assert set(study.areas()) == {"tumor"}
    assert "1 × point called 'mitosis'" in study.warnings()
    study.write("svgpcr.yaml", "classes: [mitosis]")
    assert set(study.areas()) == {"tumor", "mitosis"}


def test_every_one_of_27_qupath_marks_reaches_training(study):
    (study.path / "s.png").unlink()
    save(study.path / "s.tiff", np.hstack([texture(name, (512, 256)) for name in AREAS]))
    places = [(37 + 83 * column, 41 + 97 * row) for row, column in np.ndindex(5, 6)][:27]
    marks = [
        shapely.Point(x, y) if number % 2 else shapely.LineString([(x, y), (x + 25, y + 40)])
        for number, (x, y) in enumerate(places)
    ]
    named = [("tumor" if mark.bounds[0] < 256 else "stroma", mark) for mark in marks]
    study.write("annotations/a/s.geojson", writers.qupath(named))
    sample = sample_cells(study.survey(), TrainOptions(recipe="fast"), RunOptions())
    assert shapely.distance(marks, shapely.MultiPoint(sample.base_xy)).max() <= 20
