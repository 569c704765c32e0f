"""A task's parameters, which give both its panel in HistomicsUI and its command line."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, get_args, get_origin
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import click

from svgpcr import __version__
from svgpcr.errors import OptionError
from svgpcr.options import Options

Group = TypeVar("Group", bound=Options)
SLICER_TYPES = {bool: "boolean", int: "integer"}
"""All else is text. A panel's number cannot be left empty, and it would take 0,5 for 0."""


@dataclass(frozen=True)
class Parameter:
    name: str
    slicer_type: str
    label: str
    help: str
    default: str | None = None
    choices: tuple[str, ...] = ()
    attributes: Mapping[str, str] = field(default_factory=dict)
    required: bool = False


@dataclass(frozen=True)
class Section:
    label: str
    parameters: tuple[Parameter, ...]
    folded: bool = True


@dataclass(frozen=True)
class Task:
    title: str
    description: str
    sections: tuple[Section, ...]

    @property
    def parameters(self) -> list[Parameter]:
        return [parameter for section in self.sections for parameter in section.parameters]

    def xml(self) -> str:
        root = Element("executable")
        _fill(root, category="SVGPCR", title=self.title, description=self.description)
        _fill(root, version=__version__, license="Apache-2.0")
        required = [parameter for parameter in self.parameters if parameter.required]
        for section in self.sections:
            panel = SubElement(root, "parameters", advanced=str(section.folded).lower())
            _fill(panel, label=section.label, description=section.label)
            for parameter in section.parameters:
                node = SubElement(panel, parameter.slicer_type, dict(parameter.attributes))
                _fill(node, name=parameter.name, label=parameter.label, description=parameter.help)
                if parameter.required:
                    _fill(node, index=str(required.index(parameter)), channel="input")
                else:
                    _fill(node, longflag=parameter.name, default=parameter.default)
                for choice in parameter.choices:
                    _fill(node, element=choice)
        indent(root)
        return str(tostring(root), "ascii")

    def click_parameters(self) -> list[click.Parameter]:
        """As slicer_cli_web passes them: every value as text, and a boolean as true or false."""
        return [
            click.Argument([parameter.name])
            if parameter.required
            else click.Option(
                [f"--{parameter.name}", parameter.name],
                default=parameter.default or "",
                help=parameter.help,
            )
            for parameter in self.parameters
        ]


def _fill(parent: Element, **children: str | None) -> None:
    for tag, text in children.items():
        if text is not None:
            SubElement(parent, tag).text = text


def declared(group: type[Options], *names: str, but: tuple[str, ...] = ()) -> Iterator[Parameter]:
    """A parameter for each option of `group`, or for those in `names`."""
    for option in fields(group):
        if option.name in but or (names and option.name not in names):
            continue
        described, default = option.metadata["described"], option.default
        slicer_type, choices = SLICER_TYPES.get(type(default), "string"), ()
        if isinstance(default, str) and described.choices:
            slicer_type, choices = "string-enumeration", described.choices
        shown = described.help
        if isinstance(default, tuple) and not described.choices:
            shown += " Separate several by commas."
        yield Parameter(option.name, slicer_type, described.label, shown, _text(default), choices)


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(value)
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def chosen(group: type[Group], texts: Mapping[str, str]) -> Group:
    """`group` from a task's arguments. What is left empty keeps its default."""
    values: dict[str, Any] = {}
    for option in fields(group):
        if not (text := texts.get(option.name, "").strip()):
            continue
        described = option.metadata["described"]
        if get_origin(option.type) is tuple:
            names = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
            spelt = (_spelt(name.strip(), described.choices) for name in names)
            values[option.name] = tuple(dict.fromkeys(filter(None, spelt)))
        else:
            kind = (get_args(option.type) or (option.type,))[0]
            values[option.name] = _value(_spelt(text, described.choices), kind, described.label)
    return group(**values)


def _spelt(text: str, choices: Sequence[str]) -> str:
    return next((choice for choice in choices if choice.casefold() == text.casefold()), text)


def _value(text: str, kind: Any, label: str) -> Any:
    if kind is float and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise OptionError(
            f"{label}: {text} may be a fraction or thousands. Write it with no comma."
        )
    try:
        plain = text.replace(",", ".") if kind is float else text
        return click.types.convert_type(kind).convert(plain, None, None)
    except click.BadParameter:
        wanted = {bool: "true or false", int: "a whole number"}.get(kind, "a number")
        raise OptionError(f"{label} must be {wanted}, not {text!r}.") from None
