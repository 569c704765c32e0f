"""Suggestions as tables and as layers."""

import json
from collections import defaultdict
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import shapely

from svgpcr.annotations.formats.geojson import qupath_regions_json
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
        layers = defaultdict(list)
        for (slide, kind), places in self._places().items():
            layers[slide].append(self._document(kind, places))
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
        layers = {}
        for (slide, kind), places in self._places().items():
            regions = [(text, shapely.box(*astuple(box))) for text, box in places]
            name = f"layers/{file_name(slide)}.{kind}"
            layers[folder / f"{name}.json"] = json.dumps(self._document(kind, places)).encode()
            layers[folder / f"{name}.geojson"] = qupath_regions_json(regions, LAYERS[kind][1])
        for path, content in layers.items():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
        return [reviews, plan, *layers]

    def _places(self) -> dict[tuple[str, str], list[tuple[str, Box]]]:
        """By slide and kind: each box, with its label."""
        places = defaultdict(list)
        for rank, review in enumerate(self.reviews, 1):
            text = f"{rank}. {review.annotator} drew {review.drawn_as}; likely {review.likely}"
            places[review.slide, "review"].append((text, review.box))
        for task in self.plan:
            places[task.slide, "plan"].append((task.annotator, task.box))
        return places

    def _document(self, kind: str, places: list[tuple[str, Box]]) -> dict[str, Any]:
        rectangles = [rectangle(box, kind, text) for text, box in places]
        attributes = {"kind": kind, "model": self.model_hash, "region": None}
        return marked_document(LAYERS[kind][0], rectangles, attributes)


def suggestions_result(folder: Path) -> Result:
    return Result(folder / PLAN, [REVIEWS])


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
