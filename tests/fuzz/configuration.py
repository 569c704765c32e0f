"""svgpcr.yaml, class tables (inputs that start with T) and slides.csv (with S)."""

from svgpcr.annotations.shapes import Label
from svgpcr.options import SlideOptions
from svgpcr.study.settings import read_settings

NAMES = {b"T": "classes.csv", b"S": "slides.csv"}


def parse(content):
    config = read_settings({NAMES.get(content[:1], "svgpcr.yaml"): content})
    for row in config.slides.values():
        config.slide_options(row.slide, SlideOptions())
    for name in config.mask_key.codes.values():
        assert config.class_of(Label(name))
    assert all(map(config.person, config.experts))


def seeds():
    yield b"""classes:
  tumor: {merge: [tumour], color: "#d62728", code: 1}
  stroma:
    colour: rgb(0,128,0)
    code: [2, 3]
  fat: [adipose]
ignore: ink, fold
undrawn: stroma
experts: [careful-1]
aliases: {careful-1: [careful-2]}
roster:
  - careful-1
importers: lead
model: published.svgpcr
mask_downsample: 4
"""
    header = b"Title\ngroup,GT_code,is_roi,is_background_class,color\n"
    yield header + b'box,254,1,0,"rgb(9,0,1)"\nfat,2,0,1,'
    yield b"Title\r\n\r\nLabel;Code\r\ntumor;1\r\n;\r\nstroma;2,0\r\n"
    yield b'Slide,patient,mpp\na.svs,P1,0.25\n"b, c",NA,\nC:\\scans\\d.ome.tif,P1,5e-1 um\n'
    yield b"Slide ID;Pixel size (um)\r\na;0,5\r\n;\r\n"
