"""The XML of ASAP, the Automated Slide Analysis Platform."""

import re
from xml.etree.ElementTree import Element

from svgpcr.annotations.formats.format import Format, Source
from svgpcr.annotations.formats.syntax import parse_xml, vertices
from svgpcr.annotations.shapes import Drawing, Label, Sketch, reading
from svgpcr.annotations.text import hex_color, tidy

NO_GROUP = "None"
AUTOMATIC_NAME = re.compile(r"(annotation \d+)?", re.IGNORECASE)
AUTOMATIC_GROUP = re.compile(r"((layer|annotation group) \d+)?", re.IGNORECASE)


def _read(root: Element, source: Source) -> list[Drawing]:
    sketch = Sketch(source.name)
    colors = {group.get("Name"): group.get("Color") for group in root.iter("Group")}
    for number, annotation in enumerate(root.iter("Annotation"), 1):
        kind, group = annotation.get("Type", "").lower(), annotation.get("PartOfGroup", NO_GROUP)
        color = hex_color(tidy(colors.get(group) or annotation.get("Color")))
        label = _label(tidy(group), tidy(annotation.get("Name")), color)
        with reading(source.name, f"annotation {number}"):
            ordered = sorted(annotation.iter("Coordinate"), key=lambda at: int(at.get("Order", 0)))
            # ASAP shows the whole glass slide, and not just its scanned area.
            points = vertices(ordered) - source.slide.origin_px
            if kind in ("polygon", "rectangle", "spline"):
                sketch.add(label, points)
            elif kind in ("dot", "pointset"):
                sketch.add_points(label, points)
            else:
                sketch.skip("ruler" if kind == "measurement" else kind)
    return [sketch.finished()]


def _label(group: str, name: str, color: str | None) -> Label:
    if group != NO_GROUP:
        return Label(group, color, is_class=not AUTOMATIC_GROUP.fullmatch(group))
    shown = "" if AUTOMATIC_NAME.fullmatch(name) else name
    return Label(shown, color, is_class=False, other_names=(name, NO_GROUP))


FORMAT = Format("ASAP", (".xml",), parse_xml, _read, lambda root: root.tag == "ASAP_Annotations")
