"""JSON and XML, parsed within limits, for the formats that are written in them."""

import json
import re
from collections.abc import Iterable
from io import StringIO
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from pydantic_core import from_json

from svgpcr.annotations import limits
from svgpcr.annotations.geometry import Points, as_points
from svgpcr.annotations.text import decoded, tidy
from svgpcr.errors import AnnotationError

DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["']([\w-]+)""")


def parse_json(content: bytes, source: str) -> Any:
    text = decoded(content, source, limits.ANNOTATION_BYTES, AnnotationError)
    try:
        return from_json(text.encode(errors="replace"))
    except ValueError as error:
        reason = tidy(str(error)).replace("recursion limit", f"nesting limit of {limits.NESTING}")
        raise AnnotationError(
            f"{source} cannot be read as JSON ({reason}). Export it again."
        ) from error


def parse_xml(content: bytes, source: str) -> Element:
    depth, declared = 0, DECLARED_ENCODING.match(content)
    encoding: str = json.detect_encoding(content)  # A byte-order mark outweighs any declaration.
    if declared:  # One that reads as ASCII is not in UTF-16, though .NET programs often say so.
        encoding = declared[1].decode().lower().replace("utf-16", "utf-8")
    try:
        # The parser itself knows none of the encodings of Chinese, Japanese or Korean.
        stream = StringIO(content.decode(encoding).lstrip())
        for event, element in iterparse(stream, ("start", "end")):  # noqa: B007
            depth += 1 if event == "start" else -1
            if depth > limits.NESTING:
                raise ValueError(f"it is nested more than the limit of {limits.NESTING} deep")
    except DefusedXmlException as error:
        raise AnnotationError(
            f"{source} declares XML entities, which are never expanded. Remove its DOCTYPE."
        ) from error
    except (ParseError, LookupError, ValueError) as error:
        raise AnnotationError(
            f"{source} cannot be read as XML ({tidy(str(error))}). "
            "Export it again or, if it has accents or other scripts, save it as UTF-8."
        ) from error
    root: Element = element  # The last to end.
    return root


def number(text: str) -> float:
    """Programs on Windows write a decimal comma where the computer's language has one."""
    return float(text.replace(",", "."))


def vertices(elements: Iterable[Element]) -> Points:
    """The points of elements with X and Y attributes."""
    return as_points([[number(element.attrib[axis]) for axis in "XY"] for element in elements])
