"""The XML of Indica Labs' HALO, which is Aperio's with other names for vertices and tools."""

from functools import partial
from xml.etree.ElementTree import Element

from svgpcr.annotations.formats.aperio import read_layers
from svgpcr.annotations.formats.format import Format
from svgpcr.annotations.formats.syntax import parse_xml

TOOLS = {"rectangle": "rectangle", "ellipse": "ellipse", "ruler": "ruler", "pin": "point"}


def _is_halo(root: Element) -> bool:
    """A file with no vertex at all is as much HALO's as Aperio's, and as empty."""
    return root.tag == "Annotations" and root.find(".//Vertex") is None


FORMAT = Format(
    "HALO",
    (".annotations", ".xml"),
    parse_xml,
    partial(read_layers, vertex_tag="V", tools=TOOLS),
    _is_halo,
)
