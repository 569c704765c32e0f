"""Charts and pictures as PNG or SVG files. Names are never read as formulas."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Patch
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.raster import rasterize
from svgpcr.grid import Bounds, Box, Grid
from svgpcr.maps.overlay import tinted
from svgpcr.output import written_whole
from svgpcr.slides.pixels import thumbnail
from svgpcr.slides.slide import Pixels, Slide
from svgpcr.workflows.evaluate.metrics import Estimate

PANEL_INCHES = 3.0


@dataclass(frozen=True)
class Canvas:
    """A picture of part of a slide, to paint shapes over."""

    pixels: Pixels
    grid: Grid
    colors: Mapping[str, str]

    @classmethod
    def of(cls, slide: Slide, bounds: Bounds, side_px: int, colors: Mapping[str, str]) -> "Canvas":
        return cls(*thumbnail(slide, bounds, side_px), colors)

    def painted(self, shapes: Mapping[str, BaseGeometry]) -> Pixels:
        box = Box(0, 0, self.pixels.shape[1], self.pixels.shape[0])
        labels = rasterize(list(shapes.values()), self.grid, box)
        return tinted(self.pixels, labels, [self.colors[name] for name in shapes])


def draw_scores(
    path: Path, scores: Mapping[str, Mapping[str, Estimate]], titles: Mapping[str, str]
) -> None:
    """A panel for each score, with every method's value and interval."""
    colors = ["#d62728" if method == "svgpcr" else "#44546a" for method in scores]
    with _figure(path, 2.1 * len(titles), 1.1 + 0.3 * len(scores)) as figure:
        panels = figure.subplots(1, len(titles), sharey=True)
        for panel, (name, title) in zip(panels, titles.items(), strict=True):
            value, low, high = np.transpose([astuple(each[name]) for each in scores.values()])
            panel.hlines(range(len(scores)), low, high, colors=colors, alpha=0.5)
            panel.scatter(value, range(len(scores)), c=colors, s=18)
            panel.set(title=title, ylim=(len(scores) - 0.5, -0.5))
            panel.set_yticks(range(len(scores)), list(scores))
            panel.grid(axis="x", alpha=0.3)


def draw_pictures(
    path: Path, rows: Sequence[Mapping[str, Pixels]], colors: Mapping[str, str]
) -> None:
    """Rows of titled pictures, above a key to the classes."""
    n_columns = max(map(len, rows))
    tallest = max(each.shape[0] / each.shape[1] for row in rows for each in row.values())
    row_inches = PANEL_INCHES * min(tallest, 1) + 0.3
    with _figure(path, PANEL_INCHES * n_columns, row_inches * len(rows) + 0.4) as figure:
        table = figure.subplots(len(rows), n_columns, squeeze=False)
        for panels, row in zip(table, rows, strict=True):
            for panel in panels:
                panel.set_axis_off()
            for panel, (title, pixels) in zip(panels, row.items(), strict=False):
                panel.imshow(pixels)
                panel.set_title(title)
        patches = [Patch(color=color) for color in colors.values()]
        figure.legend(patches, list(colors), loc="outside lower center", ncols=6, frameon=False)


@contextmanager
def _figure(path: Path, width_inches: float, height_inches: float) -> Iterator[Figure]:
    style = matplotlib.rc_context(
        {"text.parse_math": False, "svg.fonttype": "none", "font.size": 9}
    )
    with style, warnings.catch_warnings():
        # matplotlib's own font lacks some scripts. An SVG leaves its text to the viewer's fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(
            (width_inches, height_inches), dpi=130, layout=ConstrainedLayoutEngine(h_pad=0.08)
        )
        yield figure
        with written_whole(path) as draft:
            figure.savefig(draft)
