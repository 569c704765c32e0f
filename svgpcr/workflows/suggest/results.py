"""Suggestions as tables and as layers."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from svgpcr.annotations.layers import marked_document
from svgpcr.grid import Box
from svgpcr.output import Result, file_name
from svgpcr.tables import write_csv

if TYPE_CHECKING:  # They bring in torch, which marking regions on a server does not need.
    from svgpcr.workflows.suggest.plan import Task
    from svgpcr.workflows.suggest.review import Review

REVIEWS, PLAN = "review.csv", "plan.csv"
PLACE = ("slide", "annotator", "left", "top", "width", "height")
LAYERS = {"review": ("SVGPCR review queue", "#ffd400"), "plan": ("SVGPCR work plan", "#00c8ff")}
"""By kind: the layer's name, and a colour that stands out on H&E."""


@dataclass(frozen=True)
class Suggestions:
    reviews: tuple["Review", ...]
    """The likeliest mistake first."""
    plan: tuple["Task", ...]
    """Person by person, with the shared regions first."""
    model_hash: str
    warnings: tuple[str, ...]

    def layers(self) -> dict[str, list[dict[str, Any]]]:
        """DSA documents of labelled rectangles, by slide."""
        elements = defaultdict(list)
        for rank, review in enumerate(self.reviews, 1):
            text = f"{rank}. {review.annotator} drew {review.drawn_as}; likely {review.likely}"
            elements[review.slide, "review"].append(rectangle(review.box, "review", text))
        for task in self.plan:
            elements[task.slide, "plan"].append(rectangle(task.box, "plan", task.annotator))
        layers = defaultdict(list)
        for (slide, kind), rectangles in elements.items():
            attributes = {"kind": kind, "model": self.model_hash, "region": None}
            layers[slide].append(marked_document(LAYERS[kind][0], rectangles, attributes))
        return dict(layers)

    def write(self, folder: Path) -> list[Path]:
        """Writes review.csv, plan.csv and layers/, unless any of an earlier run's was edited."""
        return suggestions_result(folder).write(self._write_files)

    def _write_files(self, folder: Path) -> list[Path]:
        reviews, plan = folder / REVIEWS, folder / PLAN
        write_csv(
            reviews,
            (*PLACE, "rank", "drawn_as", "likely", "wrong_share"),
            (
                (*_place(one), rank, one.drawn_as, one.likely, round(one.wrong_share, 3))
                for rank, one in enumerate(self.reviews, 1)
            ),
        )
        write_csv(plan, (*PLACE, "reason"), ((*_place(one), one.reason) for one in self.plan))
        layers = {
            folder / "layers" / f"{file_name(slide)}.{_kind(document)}.json": document
            for slide, documents in self.layers().items()
            for document in documents
        }
        for path, document in layers.items():
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(document), encoding="utf-8")
        return [reviews, plan, *layers]


def suggestions_result(folder: Path) -> Result:
    return Result(folder / PLAN, [REVIEWS])


def _kind(document: dict[str, Any]) -> str:
    return str(document["attributes"]["svgpcr"].get("kind"))


def _place(one: "Review | Task") -> tuple[object, ...]:
    return one.slide, one.annotator, one.box.left, one.box.top, one.box.width, one.box.height


def rectangle(box: Box, kind: str, text: str) -> dict[str, Any]:
    """A labelled outline, in the group that is never a class, should someone adopt the layer."""
    return {
        "type": "rectangle",
        "center": [box.left + box.width / 2, box.top + box.height / 2, 0],
        "width": box.width,
        "height": box.height,
        "rotation": 0,
        "group": "roi",
        "label": {"value": text},
        "lineColor": LAYERS[kind][1],
        "fillColor": "rgba(0,0,0,0)",
        "lineWidth": 3,
    }
