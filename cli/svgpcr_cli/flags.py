"""Command-line flags, derived from the declarations in `svgpcr.options`."""

import functools
from collections.abc import Callable
from dataclasses import Field, fields
from typing import Any, get_args, get_origin

import click

from svgpcr.options import Options

Command = Callable[..., Any]


def with_options(argument: str, group: type[Options], *names: str) -> Callable[[Command], Command]:
    """Gives a command a flag for each field of `group`, and passes them to it as one `argument`.

    With `names`, only those fields get flags, and the rest keep their defaults.
    """
    declared = [field for field in fields(group) if not names or field.name in names]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathered(**values: Any) -> Any:
            chosen = {field.name: values.pop(field.name) for field in declared}
            return command(**values, **{argument: group(**chosen)})

        flagged: Command = gathered
        for field in reversed(declared):
            flagged = _flag(field)(flagged)
        return flagged

    return decorate


def as_keywords(*groups: Options) -> dict[str, Any]:
    """The options that differ from their defaults, as `svgpcr.train` and its kin take them."""
    return {
        field.name: getattr(group, field.name)
        for group in groups
        for field in fields(group)
        if getattr(group, field.name) != field.default
    }


def _flag(field: Field[Any]) -> Callable[[Command], Command]:
    described = field.metadata["described"]
    flag = "--" + (described.flag or field.name).replace("_", "-")
    common: dict[str, Any] = {"help": described.help, "default": field.default}
    if field.type is bool:
        return click.option(flag, field.name, is_flag=True, **common)
    if get_origin(field.type) is tuple:
        split = _split_commas if described.choices else None
        return click.option(
            flag, field.name, multiple=True, metavar="NAME", callback=split, **common
        )
    kind = (get_args(field.type) or (field.type,))[0]
    kind = click.Choice(described.choices) if described.choices else kind
    return click.option(flag, field.name, type=kind, show_default=True, **common)


def _split_commas(
    _: click.Context, __: click.Parameter, values: tuple[str, ...]
) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part.strip() for value in values for part in value.split(",")))
