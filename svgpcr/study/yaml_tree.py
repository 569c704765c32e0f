"""YAML as plain text, lists and mappings that know their line. Nothing in it is ever evaluated."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from svgpcr.annotations import limits
from svgpcr.annotations.text import folded, tidy

EMPTY = ("", "~", "null", "Null", "NULL")


class Mistake(Exception):  # noqa: N818
    """Something wrong at a place in the file."""

    def __init__(self, at: Node | yaml.Event, message: str) -> None:
        super().__init__(f"line {at.start_mark.line + 1 if at.start_mark else 1}: {message}")


def compose(text: str) -> Node | None:
    """Every value stays text, so that an annotator called `no` or `007` keeps her name."""
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > limits.NESTING:
            raise Mistake(event, f"it is nested more than the limit of {limits.NESTING} deep.")
        if isinstance(event, yaml.AliasEvent) or getattr(event, "tag", None):
            raise Mistake(
                event, "YAML tags (!) and references (*) are not expanded. Put the text in quotes."
            )
    root: Node | None = yaml.compose(text, yaml.BaseLoader)
    return root


def is_empty(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not node.style and node.value in EMPTY


def text_of(node: Node) -> str:
    if not isinstance(node, ScalarNode) or not tidy(node.value):
        raise Mistake(node, "one name or value is expected here.")
    return tidy(node.value)


def names_of(node: Node) -> tuple[str, ...]:
    """A list, or bare text with commas between its names."""
    if is_empty(node):
        return ()
    if isinstance(node, SequenceNode):
        return tuple(text_of(item) for item in node.value if not is_empty(item))
    if not isinstance(node, ScalarNode):
        raise Mistake(node, "a list is expected here, such as [first, second].")
    names = [node.value] if node.style else re.split("[,;]", node.value)
    return tuple(filter(None, map(tidy, names)))


def entries_of(node: Node) -> list[tuple[Node, Node]]:
    """A mapping's keys and values. A repeated key would silently lose one of its values."""
    if is_empty(node):
        return []
    if not isinstance(node, MappingNode):
        raise Mistake(node, "lines of the form `name: value` are expected here.")
    seen = set()
    for key, _ in node.value:
        if folded(text_of(key)) in seen:
            raise Mistake(key, f"{text_of(key)!r} is given twice. Join the two.")
        seen.add(folded(text_of(key)))
    return list(node.value)


def settings_of(node: Node, known: Sequence[str]) -> dict[str, Node]:
    """A mapping whose keys must be among `known`, in any letter case."""
    settings = {}
    for key, value in entries_of(node):
        name = re.sub("[ -]", "_", folded(text_of(key))).replace("colour", "color")
        if name not in known:
            close = get_close_matches(name, known, n=1)
            fix = f"Did you mean {close[0]!r}?" if close else f"Use one of: {', '.join(known)}."
            raise Mistake(key, f"{text_of(key)!r} is not a setting. {fix}")
        if name in settings:
            raise Mistake(key, f"{name!r} is given twice. Join the two.")
        settings[name] = value
    return settings
