"""A colour for each class."""

import colorsys
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import count

PALETTE = ("#d55e00", "#0072b2", "#009e73", "#f0e442", "#56b4e9", "#e69f00", "#cc79a7")
"""Okabe and Ito's, which colour-blind readers can tell apart."""


def distinct_colors(
    chosen: Mapping[str, str | None], used: Mapping[str, Counter[str]]
) -> dict[str, str]:
    """The study's choice; else what annotators used most, if no other class has it; else ours."""
    colors = {name: color for name, color in chosen.items() if color}
    uses = [(-times, name, color) for name in used for color, times in used[name].items()]
    for _, name, color in sorted(uses):
        if name not in colors and color not in colors.values():
            colors[name] = color
    taken = set(colors.values())
    spare = (color for color in _spare_colors() if color not in taken)
    return {name: colors.get(name) or next(spare) for name in chosen}


def _spare_colors() -> Iterator[str]:
    yield from PALETTE
    for step in count():  # By the golden ratio, each hue falls far from the ones before it.
        rgb = colorsys.hsv_to_rgb(step * 0.618034 % 1, 0.8, 0.55 + 0.15 * (step % 3))
        yield "#" + bytes(round(255 * part) for part in rgb).hex()
