"""Keyword arguments as the groups of options that `svgpcr.options` declares."""

import os
from collections.abc import Collection, Mapping
from dataclasses import fields
from difflib import get_close_matches
from typing import Any, TypeVar, get_origin

from pydantic import TypeAdapter, ValidationError

from svgpcr.errors import OptionError
from svgpcr.options import Options

Group = TypeVar("Group", bound=Options)


class Keywords:
    """Refuses any keyword but the fields of `groups`, less those in `without`."""

    def __init__(
        self, given: Mapping[str, Any], *groups: type[Options], without: Collection[str] = ()
    ) -> None:
        known = [one.name for group in groups for one in fields(group) if one.name not in without]
        for name in given.keys() - known:
            hint = "".join(f" Did you mean {one}?" for one in get_close_matches(name, known, n=1))
            raise OptionError(
                f"There is no option {name!r}.{hint} The options here are {', '.join(known)}."
            )
        self._given = given

    def __getitem__(self, group: type[Group]) -> Group:
        chosen = [one for one in fields(group) if one.name in self._given]
        return group(**{one.name: self._as_declared(one.name, one.type) for one in chosen})

    def _as_declared(self, name: str, declared: Any) -> Any:
        """A list becomes a tuple, a lone name a tuple of one, and a path its text."""
        value = self._given[name]
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if isinstance(value, str) and get_origin(declared) is tuple:
            value = (value,)
        try:
            return TypeAdapter(declared).validate_python(value)
        except ValidationError as error:
            raise OptionError(f"{name} cannot be {value!r}. {error.errors()[0]['msg']}.") from None
