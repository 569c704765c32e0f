"""Every format gives the votes of the equivalent DSA document."""

import json
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
from PIL import Image

from svgpcr.annotations import limits
from svgpcr.annotations.formats import read_annotations
from svgpcr.annotations.formats.format import MaskKey
from svgpcr.annotations.formats.geojson import qupath_json
from svgpcr.annotations.geometry import polygons_of
from svgpcr.annotations.layers import drawing_document
from svgpcr.annotations.raster import rasterize
from svgpcr.grid import Box, Grid
from svgpcr.slides.slide import Header
from tests.annotations import writers

SLIDE = Header("s.tiff", 1500, 1200, 0.5, 1, (1,))
COLORS = dict.fromkeys(["tumor", "stroma", "fat"], "#c80000")


def random_areas(seed):
    """Disjoint classes with holes and islands."""
    rng = np.random.default_rng(seed)
    blobs = shapely.buffer(shapely.points(rng.uniform(300, 900, (24, 2))), rng.uniform(20, 99, 24))
    tumor, fat = shapely.union_all(blobs[:12]), shapely.union_all(blobs[12:])
    stroma = shapely.box(100, 100, 1100, 1100) - tumor - fat
    return {"tumor": tumor, "fat": fat - tumor, "stroma": stroma}


def exported_by_qupath(shapes):
    """Our GeoJSON once each shape is adopted in QuPath, and saved again."""
    polygons = {name: [shape for other, shape in shapes if other == name] for name in COLORS}
    features = json.loads(qupath_json(polygons, COLORS))["features"]
    return [one | {"properties": one["properties"] | {"name": "Adopted"}} for one in features]


def our_drawing(shapes):
    parts = {name: [shape for other, shape in shapes if other == name] for name in COLORS}
    return drawing_document("x", {n: shapely.MultiPolygon(p) for n, p in parts.items()}, COLORS)


FORMATS = writers.OUTLINE_FORMATS | {
    "our geojson": (".geojson", exported_by_qupath),
    "our dsa": (".json", our_drawing),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", FORMATS)
def test_outlines_survive_each_format(study, name, seed):
    (suffix, write), areas = FORMATS[name], random_areas(seed)
    shapes = [(group, part) for group, area in areas.items() for part in polygons_of(area)]
    study.write(f"annotations/a/s{suffix}", write(shapes))
    found = study.survey()
    assert found.classes == ("fat", "stroma", "tumor")
    for group, area in areas.items():
        assert (found.slides[0].drawn["a"][group] ^ area).area < 0.01
    assert name == "dsa" or "#c80000" in found.colors.values()


def as_palette(mask, colors):
    picture, content = Image.fromarray(mask), BytesIO()
    picture.putpalette(colors)
    picture.save(content, "PNG")
    return content.getvalue()


MASKS = {
    "grey.png": writers.image,
    "colour.png": lambda mask: writers.image(mask, "RGB"),
    "alpha.png": lambda mask: writers.image(np.dstack([mask | (mask == 0), mask.clip(0, 1) * 255])),
    "deep.png": lambda mask: writers.image(mask.astype(np.uint16)),
    "palette.png": lambda mask: as_palette(mask, [0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0, 255]),
    "optimised.png": lambda mask: as_palette(3 - mask, [3, 3, 3, 2, 2, 2, 1, 1, 1, 0, 0, 0]),
    "float.TIF": lambda mask: writers.image(mask.astype(np.float32), kind="TIFF"),
}


@pytest.mark.parametrize(("seed", "name"), list(enumerate(MASKS)))
def test_pixels_survive_each_kind_of_mask(study, seed, name):
    cells = Box(0, 0, 1500, 1200)
    mask = rasterize(list(random_areas(seed).values()), Grid(1), cells)
    study.write("annotations/codes.csv", "label,code\ntumor,1\nfat,2\nstroma,3")
    study.write(f"annotations/a/s{name[-4:]}", MASKS[name](mask))
    drawn = study.survey().slides[0].drawn["a"]
    geometries = [drawn["tumor"], drawn["fat"], drawn["stroma"]]
    assert shapely.area(geometries).tolist() == np.bincount(mask.ravel())[1:].tolist()
    np.testing.assert_array_equal(rasterize(geometries, Grid(1), cells), mask)


def test_a_mask_is_never_guessed_at(study):
    mask = np.eye(300, 375, dtype=np.uint8)
    study.write("annotations/a/s.png", writers.image(mask))
    assert "no class table" in study.error()
    study.write("svgpcr.yaml", "classes: {tumor: {code: 1}}")
    assert "set `mask_downsample: 4`" in study.error()
    study.write("svgpcr.yaml", "classes: {tumor: {code: 1}}\nmask_downsample: 4")
    assert study.areas() == {"tumor": 300 * 16}
    for content, message in (
        (writers.image(mask * 9), "value 9"),
        (writers.image(np.dstack([mask, mask, 0 * mask])), "in colour"),
        (writers.image(mask)[:200], "cannot be read as a mask"),
    ):
        study.write("annotations/a/s.png", content)
        assert message in study.error()


def test_qupaths_other_objects_are_reported_and_never_vote(study):
    def feature(geometry, **properties):
        return {"type": "Feature", "geometry": geometry, "properties": properties}

    whole, part = (shapely.box(0, 0, side, side).__geo_interface__ for side in (100, 10))
    features = [
        feature(whole, classification={"names": ["Tumor", "Positive"]}),
        feature(part, objectType="detection", classification={"name": "Other"}),
        feature(part, object_type="cell", classification={"name": "Other"}),
        feature(part, name="look here"),
        feature(shapely.box(90, 0, 100, 100).__geo_interface__, classification="Ignore*"),
        feature({"type": "MultiPoint", "coordinates": [[1, 1], [2, 2]]}),
    ]
    study.write("annotations/a/s.geojson", features)
    assert study.areas() == {"Tumor: Positive": 9_000}
    assert "(2 × detection)" in study.warnings()
    assert "3 unclassified shape(s) (1 × 'look here', 2 × 'no name')" in study.warnings()


def region(points, kind=0, negative=0, text=""):
    vertices = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in points)
    attributes = f'Type="{kind}" NegativeROA="{negative}" Text="{text}"'
    return f"<Region {attributes}><Vertices>{vertices}</Vertices></Region>"


def test_aperios_negative_regions_cut_their_own_layer_but_spare_islands(study):
    stroma = [
        region(writers.corners(300, 300, 400), negative=1),
        region(writers.corners(0, 0, 1000), kind=1),
        region(writers.corners(310, 310, 10)),
        region([(0, 0), (9, 9)], kind=3),
    ]
    unnamed = [region([(400, 400), ("600,0", 500)], kind=2, text="tumor")]
    layers = "".join(
        f'<Annotation Name="{name}"><Regions>{"".join(regions)}</Regions></Annotation>'
        for name, regions in (("stroma", stroma), ("Layer 2", unnamed))
    )
    study.write("annotations/a/s.xml", f"<Annotations>{layers}</Annotations>")
    assert study.areas() == pytest.approx({"stroma": 840_100, "tumor": np.pi * 5_000}, abs=0.01)
    assert "1 × arrow" in study.warnings()


@pytest.mark.parametrize(
    ("name", "classes", "unclassified", "skipped"),
    [
        ("dsa/histomicsui_sample.anot", {"Sample": 2}, 0, {}),
        ("dsa/simple.tiff.anot", {"simple.tiff-nuclei-boundary": 2}, 0, {}),
        ("dsa/luna_Annotation.json", {"tumor": 1, "normal_liver": 1}, 0, {}),
        ("geojson/qupath05.geojson", {}, 3, {}),
        ("geojson/qupath_old_cell_objects.geojson", {}, 0, {"detection": 1}),
        ("aperio/fusion_histology_annotations.xml", {}, 11, {}),
        ("asap/tils_image2_observer4.xml", {"#ff00ff": 755}, 0, {}),
    ],
)
def test_real_files(data, name, classes, unclassified, skipped):
    content = (data / "annotation_files" / name).read_bytes()
    (drawing,) = read_annotations(content, name, MaskKey(), SLIDE)
    names = [shape.label.name for shape in drawing.shapes if shape.label.is_class]
    assert {name: names.count(name) for name in names} == classes
    assert (len(drawing.shapes) - len(names), drawing.skipped) == (unclassified, skipped)


def test_a_real_aperio_file_has_the_areas_that_imagescope_recorded(data):
    path = data / "annotation_files/aperio/fusion_histology_annotations.xml"
    recorded = [float(region.get("Area")) for region in ElementTree.parse(path).iter("Region")]
    (drawing,) = read_annotations(path.read_bytes(), path.name, MaskKey(), SLIDE)
    assert [shape.geometry.area for shape in drawing.shapes] == pytest.approx(recorded, rel=0.005)


def test_a_real_server_export_keeps_every_element_and_its_creator(data):
    path = data / "annotation_files/dsa/TCGA-A2-A0YE_MergePolygons_annotations.json"
    drawings = read_annotations(path.read_bytes(), path.name, MaskKey(), SLIDE)
    for drawing, stored in zip(drawings, json.loads(path.read_bytes()), strict=True):
        elements = stored["annotation"]["elements"]
        outlines = [shapely.Polygon(element["points"]) for element in elements]
        assert drawing.creator == stored["creatorId"]
        assert {shape.label.name for shape in drawing.shapes} == set(stored["groups"])
        areas = [shape.geometry.area for shape in drawing.shapes]
        assert areas == pytest.approx([one.area for one in outlines if one.area], rel=0.001)


def test_the_study_can_make_classes_of_names_that_are_none(study):
    study.write("annotations/a/s.xml", writers.aperio([("Layer 2", shapely.box(0, 0, 10, 10))]))
    assert "1 × 'Layer 2'" in study.warnings()
    study.write("svgpcr.yaml", "classes: {tumor: [Layer 2]}")
    assert study.areas() == {"tumor": 100}


def one(**element):
    return writers.document(writers.square("tumor", 0, 0, 9) | element)


LATTICE = [
    {"type": "rectangle", "group": group, "center": center, "width": width, "height": height}
    for at in np.arange(1_500) * 0.75 + 1
    for group, center, width, height in (("x", [600, at], 1200, 0.25), ("y", [at, 600], 0.5, 1200))
]
SCRIBBLE = np.random.default_rng(0).uniform(0, 1000, (20_000, 2)).tolist()


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".json", b"", "cannot be read as JSON"),
        (".json", {"name": "a listing, without elements"}, "neither GeoJSON nor a DSA"),
        (".json", one() | {"_elementQuery": {"count": 9, "returned": 1}}, "only 1 of"),
        (".json", one(points=[[0, 0], [9, "x"], [9, 9]]), "element 1"),
        (".json", one(points=[[0, 0], [9, float("nan")], [9, 9]]), "not a number"),
        (".json", one(points=[[0, 0], [9, 1e300], [9, 9]]), "within ±10,000,000"),
        (".json", one(type="circle"), "'radius' is missing"),
        (".json", one(points=SCRIBBLE), "limit of 200,000"),
        (".json", writers.document(*LATTICE), "limit of 2,000,000"),
        (".json", "[" * 100_000, "nesting limit of 200"),
        (".json", '{"name": "nécrose"}'.encode("cp1252"), "UTF-8"),
        (".xml", "<a>" * 100_000, "limit of 200"),
        (".xml", '<!DOCTYPE a [<!ENTITY x "tumor">]><Annotations>&x;</Annotations>', "entities"),
        (".xml", "<svg/>", "none of these formats: HALO, Aperio, ASAP"),
        (".xml", "<Annotations><Annotation>", "cannot be read as XML"),
    ],
    ids=range(15),
)
def test_a_bad_file_is_refused_with_its_cause(study, suffix, content, message):
    study.write(f"annotations/a/s{suffix}", content)
    error = study.error()
    assert message in error
    assert f"s{suffix}" in error or "s.png: the drawing by a" in error


@pytest.mark.parametrize(
    ("limit", "suffix"),
    [
        ("ANNOTATION_BYTES", ".json"),
        ("VERTICES", ".json"),
        ("MASK_PIXELS", ".png"),
        ("MASK_CORNERS", ".png"),
    ],
)
def test_limits_on_size_are_kept(study, monkeypatch, limit, suffix):
    mask = writers.image(np.ones((1200, 1500), np.uint8))
    study.write("classes.csv", "label,code\ntumor,1")
    study.write(f"annotations/a/s{suffix}", mask if suffix == ".png" else one())
    assert "tumor" in study.areas()
    monkeypatch.setattr(limits, limit, 3)
    assert "the limit of" in study.error()
