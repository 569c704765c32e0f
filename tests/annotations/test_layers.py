"""Our DSA documents."""

import json

import pytest
import shapely

from svgpcr.annotations.layers import is_ours, is_untouched, layer_document, marked_document
from tests.annotations.writers import document, exported, square

RING = shapely.Polygon([(0, 0), (9, 0), (9, 9.5)], [[(5, 1), (8, 1), (8, 4)]])


@pytest.fixture
def layer():
    polygons = {"=1+1": [RING], "fat": [], "tumor": [shapely.box(20, 0, 30, 10)]}
    return layer_document("Map", polygons, dict.fromkeys(polygons, "#ff8000"), {"kind": "tissue"})


def test_a_layer_is_closed_polylines_with_holes(layer):
    assert len(layer["elements"]) == 2
    assert layer["elements"][0] == {
        "type": "polyline",
        "closed": True,
        "group": "=1+1",
        "label": {"value": "=1+1"},
        "lineColor": "rgb(255,128,0)",
        "fillColor": "rgba(255,128,0,0.3)",
        "lineWidth": 1,
        "points": [[0, 0, 0], [9, 0, 0], [9, 9.5, 0]],
        "holes": [[[5, 1, 0], [8, 1, 0], [8, 4, 0]]],
    }
    mark = layer["attributes"]["svgpcr"]
    assert (mark["kind"], mark["use"]) == ("tissue", "research use only")


def test_a_layer_stays_untouched_when_a_server_adds_ids_reorders_and_rewrites_numbers(layer):
    stored = json.loads(json.dumps(layer, sort_keys=True).replace(".0,", ","))
    stored["elements"] = [
        element | {"id": str(n), "lineWidth": 1.0} for n, element in enumerate(stored["elements"])
    ][::-1]
    assert is_untouched(exported(stored, "someone"))


@pytest.mark.parametrize(
    "edit",
    [
        lambda elements: elements.pop(),
        lambda elements: elements.append(elements[0]),
        lambda elements: elements[0].pop("holes"),
        lambda elements: elements[0].update(group="tumor"),
        lambda elements: elements[0].update(lineColor="#000000"),
        lambda elements: elements[0]["points"][0].insert(0, 0.01),
        lambda elements: elements[1].update(points=square("", 20, 0.01, 10)["points"]),
    ],
)
def test_any_edit_shows(layer, edit):
    edit(layer["elements"])
    assert is_ours(layer) and not is_untouched(layer)


def test_any_elements_can_be_marked_and_a_persons_document_is_not_ours():
    assert is_untouched(marked_document("Map", [{"type": "pixelmap", "values": [0, 1]}], {}))
    assert not is_ours(document()) and not is_untouched(document(attributes=None))
