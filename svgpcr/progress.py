"""How long steps tell their caller where they are."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

Item = TypeVar("Item")

Progress = Callable[[str, float], None]
"""Takes a stage's name, in a pathologist's words, and the share of that stage that is done."""


def silent(stage: str, done: float) -> None:
    """Shows no progress."""


def tracked(items: Collection[Item], stage: str, progress: Progress) -> Iterator[Item]:
    """Yields `items`, reporting the share that is done."""
    for index, item in enumerate(items):
        progress(stage, index / len(items))
        yield item
    progress(stage, 1.0)
