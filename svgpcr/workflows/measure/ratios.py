"""Named ratios of areas, such as `tsr=stroma/tumor+stroma`."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from svgpcr.annotations.text import folded, tidy
from svgpcr.errors import OptionError


@dataclass(frozen=True)
class Ratio:
    name: str
    above: tuple[str, ...]
    below: tuple[str, ...]

    def of(self, areas_mm2: Mapping[str, float]) -> float:
        """NaN where the map lacks a class, or has nothing to divide by."""
        above, below = (
            sum(areas_mm2.get(name, math.nan) for name in side) for side in (self.above, self.below)
        )
        return above / below if below else math.nan


def parse_ratios(
    given: Mapping[str, str] | Iterable[str] | str, areas: Collection[str]
) -> list[Ratio]:
    """Each is `NAME=A+B/C+D`, which divides one sum of `areas` by another."""
    if isinstance(given, Mapping):
        return [_parsed(name, formula, areas) for name, formula in given.items()]
    texts = [given] if isinstance(given, str) else given
    return [_parsed(*text.partition("=")[::2], areas) for text in texts]


def _parsed(name: str, formula: str, areas: Collection[str]) -> Ratio:
    """The names are matched whole, as one may hold a sign itself: `CD8+`, `fat/glass`."""
    known = {folded(area): area for area in areas}
    term = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    terms = rf"(?:{term})(?: ?\+ ?(?:{term}))*"
    side = rf"(?:\( ?)?({terms})(?: ?\))?"
    if not tidy(name) or not (found := re.fullmatch(rf"{side} ?/ ?{side}", folded(formula))):
        raise OptionError(
            f"The ratio {f'{name}={formula}'!r} cannot be read. Write it as NAME=A/B+C, "
            f"from these: {', '.join(areas)}."
        )
    above, below = (
        tuple(known[word] for word in re.findall(rf"({term})(?: ?\+ ?|$)", text))
        for text in found.groups()
    )
    return Ratio(tidy(name), above, below)
