"""What a study's lead should hear before training."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import combinations

from svgpcr.annotations.text import folded
from svgpcr.slides.slide import Header
from svgpcr.study.config import StudyConfig, slide_key


def listed(names: Sequence[str], at_most: int) -> str:
    rest = len(names) - at_most
    return ", ".join(names[:at_most]) + (f" and {rest:,} more" if rest > 0 else "")


def too_few_classes(classes: Sequence[str]) -> str | None:
    """Why nothing can be learnt yet, if that is so."""
    if not classes:
        return (
            "The study has no annotations with a class. Outline at least two kinds of tissue, such "
            "as tumor and stroma, and give each shape its class as its group."
        )
    if len(classes) == 1:
        return (
            f"The study has only one class, {classes[0]}. Draw a second kind of tissue, or draw "
            "roi shapes and name the class of what is left in them with `undrawn` in svgpcr.yaml."
        )
    return None


def unused_rows(config: StudyConfig, slide_names: Sequence[str]) -> Iterator[str]:
    if config.slides and not any(row.patient or row.mpp for row in config.slides.values()):
        yield "slides.csv gives no patient or pixel size. Call those columns patient and mpp."
    known = set(map(slide_key, slide_names))
    if unmatched := [row.slide for key, row in config.slides.items() if key not in known]:
        yield (
            f"slides.csv has rows that match no slide, and were not used: {listed(unmatched, 5)}. "
            "Give each slide as its file is named."
        )


def slide_remarks(headers: Sequence[Header]) -> Iterator[str]:
    """One warning for each kind of remark, however many slides it is made of."""
    kinds = defaultdict(list)
    for header in headers:
        for remark in header.remarks:
            kinds[re.sub(r"[\d.]+", "", remark.replace(header.name, ""))].append((remark, header))
    for (remark, _), *others in kinds.values():
        names = listed([header.name for _, header in others], 3)
        yield remark + (f" The like holds for {names}." if others else "")


def similar_names(classes: Sequence[str], config: StudyConfig) -> Iterator[str]:
    """Pairs that look like one class spelt in two ways, unless the study lists both."""
    declared = {folded(rule.name) for rule in config.classes}
    for pair in combinations(classes, 2):
        if not set(map(folded, pair)) <= declared and _are_alike(*map(_bare, pair)):
            kept, other = (
                json.dumps(name, ensure_ascii=False)
                for name in sorted(pair, key=lambda name: folded(name) not in declared)
            )
            yield (
                f"{pair[0]} and {pair[1]} are two classes. If they are one, merge them in "
                f"svgpcr.yaml with `classes: {{{kept}: {{merge: [{other}]}}}}`."
            )


def _bare(name: str) -> str:
    """Letters and digits, without accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", folded(name))))


def _are_alike(first: str, second: str) -> bool:
    if re.findall(r"\d+", first) != re.findall(r"\d+", second):  # Gleason 3 and Gleason 4.
        return False
    matcher = SequenceMatcher(None, first, second)
    return matcher.quick_ratio() >= 0.8 and matcher.ratio() >= 0.8


def lone_annotators(annotators: Sequence[str], alone: Collection[str]) -> Iterator[str]:
    """People who can be compared with nobody."""
    if len(annotators) == 1:
        yield f"{annotators[0]} is the only annotator, so reliability cannot be measured."
    elif alone:
        yield (
            f"No region is shared with anyone else by {listed(sorted(alone), 50)}, so their "
            "reliability is only weakly known. Have everyone draw a few of the same regions."
        )
