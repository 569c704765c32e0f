"""Reading svgpcr.yaml, and joining it to a class table and slides.csv."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from pathlib import PurePath

import yaml
from yaml import MappingNode, Node, SequenceNode

from svgpcr.annotations import limits
from svgpcr.annotations.shapes import Label
from svgpcr.annotations.text import decoded, folded, hex_color, tidy
from svgpcr.errors import StudyError
from svgpcr.study import yaml_tree as tree
from svgpcr.study.class_table import TABLE_SUFFIXES, class_tables, parse_class_table, parse_code
from svgpcr.study.config import RESERVED, ClassRule, StudyConfig
from svgpcr.study.slide_table import SLIDE_TABLE, parse_slide_table

CONFIG_NAMES = ("svgpcr.yaml", "svgpcr.yml")
YAML_KEYS = tuple(setting.name for setting in fields(StudyConfig) if setting.name != "slides")


def may_hold_settings(name: str) -> bool:
    """Whether a file of this name, in a study's own folder, is one for `read_settings`."""
    return name.lower() in CONFIG_NAMES or PurePath(name).suffix.lower() in TABLE_SUFFIXES


def read_settings(files: Mapping[str, bytes]) -> StudyConfig:
    """A study's settings from its files, by path: svgpcr.yaml, a class table, slides.csv."""
    configs, slides, others = {}, {}, {}
    for source, content in files.items():
        if PurePath(source).name.lower() in CONFIG_NAMES:
            configs[source] = parse_config(content, source)
        elif PurePath(source).name.lower() == SLIDE_TABLE:
            slides[source] = StudyConfig(slides=parse_slide_table(content, source))
        else:
            others[source] = content
    tables = {source: parse_class_table(others[source], source) for source in class_tables(others)}
    config, table = _only(configs), _only(tables)
    joined = replace(
        config,
        classes=(*table.classes, *config.classes),
        undrawn=config.undrawn or table.undrawn,
        slides=_only(slides).slides,
    )
    if joined.undrawn and joined.class_of(Label(joined.undrawn)) in RESERVED:
        if config.undrawn:
            raise StudyError(
                f"{next(iter(configs))}: undrawn must be a class, but {config.undrawn!r} is "
                "ignored or reserved. Name another."
            )
        return replace(joined, undrawn=None)
    return joined


def _only(found: Mapping[str, StudyConfig]) -> StudyConfig:
    first = next(iter(found.values()), StudyConfig())
    if any(other != first for other in found.values()):
        raise StudyError(f"{' and '.join(found)} give different settings. Keep one of them.")
    return first


def parse_config(content: bytes, source: str) -> StudyConfig:
    text = decoded(content, source, limits.SETTINGS_BYTES, StudyError)
    try:
        root = tree.compose(text.expandtabs(4).replace("\N{NO-BREAK SPACE}", " "))
        return StudyConfig() if root is None else _config(root)
    except tree.Mistake as mistake:
        raise StudyError(f"{source}, {mistake}") from mistake
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        raise StudyError(
            f"{source}{f', line {mark.line + 1}' if mark else ''}: this is not YAML "
            f"({tidy(str(problem))}). Check its indentation and quotes."
        ) from error


def _config(root: Node) -> StudyConfig:
    given = tree.settings_of(root, YAML_KEYS)
    given = {name: node for name, node in given.items() if not tree.is_empty(node)}

    def names(setting: str) -> tuple[str, ...]:
        return tree.names_of(given[setting]) if setting in given else ()

    def text(setting: str) -> str | None:
        return tree.text_of(given[setting]) if setting in given else None

    return StudyConfig(
        classes=_classes(given["classes"]) if "classes" in given else (),
        ignore=names("ignore"),
        undrawn=text("undrawn"),
        experts=names("experts"),
        aliases=_aliases(given["aliases"]) if "aliases" in given else {},
        roster=names("roster"),
        importers=names("importers"),
        model=text("model"),
        mask_downsample=_downsample(given["mask_downsample"]) if "mask_downsample" in given else 1,
    )


def _classes(node: Node) -> tuple[ClassRule, ...]:
    if isinstance(node, MappingNode):
        rules = tuple(_class(name, value) for name, value in tree.entries_of(node))
    else:
        rules = tuple(map(ClassRule, tree.names_of(node)))
    if len(rules) > limits.CLASSES:
        raise tree.Mistake(node, f"there are more than the limit of {limits.CLASSES} classes.")
    _require_one_owner(node, ((rule.name, (rule.name, *rule.merge)) for rule in rules))
    _require_one_owner(node, ((rule.name, map(str, rule.codes)) for rule in rules), "code ")
    return rules


def _class(key: Node, node: Node) -> ClassRule:
    rule = ClassRule(tree.text_of(key))
    if isinstance(node, SequenceNode):
        return replace(rule, merge=tree.names_of(node))
    if not isinstance(node, MappingNode) and not tree.is_empty(node):
        raise tree.Mistake(
            node,
            f"say what {tidy(node.value)!r} is to {rule.name!r}, with merge:, color: or code:.",
        )
    given = tree.settings_of(node, ("merge", "color", "code"))
    if "merge" in given:
        rule = replace(rule, merge=tree.names_of(given["merge"]))
    if "color" in given:
        rule = replace(rule, color=hex_color(tidy(given["color"].value)))
        if rule.color is None:
            raise tree.Mistake(given["color"], 'give a colour in quotes, such as "#d62728".')
    if "code" in given:
        codes = [parse_code(text) for text in tree.names_of(given["code"])]
        if None in codes:
            raise tree.Mistake(given["code"], "a code must be a whole number.")
        rule = replace(rule, codes=tuple(code for code in codes if code is not None))
    return rule


def _aliases(node: Node) -> dict[str, tuple[str, ...]]:
    aliases = {tree.text_of(name): tree.names_of(others) for name, others in tree.entries_of(node)}
    _require_one_owner(node, ((name, (name, *others)) for name, others in aliases.items()))
    return aliases


def _downsample(node: Node) -> float:
    text = tree.text_of(node)
    if not (text.replace(".", "", 1).isdecimal() and 0.01 <= float(text) <= 10_000):
        raise tree.Mistake(node, "mask_downsample must be a number from 0.01 to 10000, such as 4.")
    return float(text)


def _require_one_owner(
    node: Node, claims: Iterable[tuple[str, Iterable[str]]], kind: str = ""
) -> None:
    owners: dict[str, str] = {}
    for owner, names in claims:
        for name in names:
            if (first := owners.setdefault(folded(name), owner)) != owner:
                raise tree.Mistake(
                    node, f"{kind}{name!r} belongs to both {first!r} and {owner!r}. Keep one."
                )
