"""The XML of Hamamatsu's NDP.view, in nanometres from the centre of the glass slide."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

from svgpcr.annotations.formats.format import Format, Source
from svgpcr.annotations.formats.syntax import number, parse_xml
from svgpcr.annotations.geometry import Points, as_points, box_points
from svgpcr.annotations.shapes import Drawing, Label, Sketch, reading
from svgpcr.annotations.text import hex_color, tidy
from svgpcr.grid import Stage

SKIPPED = {"linearmeasure": "ruler", "pointer": "arrow"}


def _read(root: Element, source: Source) -> list[Drawing]:
    if (stage := source.slide.stage) is None:
        remark = (
            f"{source.name} was not read: its slide does not record where on the glass it was "
            "scanned, so the shapes cannot be placed. Use the original .ndpi file as the slide."
        )
        return [Drawing(source.name, remarks=(remark,))]
    sketch = Sketch(source.name)
    for count, view in enumerate(root.iter("ndpviewstate"), 1):
        with reading(source.name, f"annotation {count}"):
            for annotation in view.iter("annotation"):
                _add(sketch, annotation, tidy(view.findtext("title")), stage)
    return [sketch.finished()]


def _add(sketch: Sketch, annotation: Element, title: str, stage: Stage) -> None:
    kind, color = annotation.get("type", "").lower(), hex_color(tidy(annotation.get("color")))
    # Black is NDP.view's default, and nobody's choice.
    label = Label(title, None if color == "#000000" else color, is_class=bool(title))
    if kind == "freehand":
        is_closed = tidy(annotation.findtext("closed")) == "1"
        points = _points(annotation.iter("point"), stage)
        (sketch.add if is_closed else sketch.add_line)(label, points)
    elif kind == "circle":
        size = [2 * _value(annotation, "radius") / side for side in stage.pixel_nm]
        sketch.add(label, box_points(_points([annotation], stage)[0].tolist(), size, oval=True))
    elif kind == "pin":
        sketch.add_points(label, _points([annotation], stage))
    else:
        sketch.skip(SKIPPED.get(kind, kind))


def _points(elements: Iterable[Element], stage: Stage) -> Points:
    return as_points([stage.to_base(_value(one, "x"), _value(one, "y")) for one in elements])


def _value(element: Element, name: str) -> float:
    if (text := element.findtext(name)) is None:
        raise KeyError(name)
    return number(text)


FORMAT = Format(
    "NDP.view", (".ndpa", ".xml"), parse_xml, _read, lambda root: root.tag == "annotations"
)
