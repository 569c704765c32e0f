"""svgpcr.yaml, and class tables (those inputs that start with a title line)."""

from svgpcr.annotations.shapes import Label
from svgpcr.study.settings import read_settings


def parse(content):
    config = read_settings({"classes.csv" if content[:1] == b"T" else "svgpcr.yaml": content})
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
