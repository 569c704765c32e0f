"""The contact sheet: every map's overlay, figures and verdict on one page, doubtful ones first."""

import io
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from html import escape
from typing import TYPE_CHECKING

from PIL import Image

from svgpcr.display import html_page, notebook_html, picture_html
from svgpcr.hardware import usable_cores
from svgpcr.progress import Progress, tracked
from svgpcr.slides.pixels import MOST_READERS

if TYPE_CHECKING:
    from svgpcr.workflows.measure.results import Measured, Measurements

PICTURE_PX = 768
MANY_MAPS = 200
"""With more, the pictures are half as wide, so that a browser still opens the page quickly."""
STYLE = """
main { display: grid; grid-template-columns: repeat(auto-fill, minmax(26em, 1fr)); gap: 1.2em; }
article { border: 1px solid #d9dee5; border-radius: 6px; padding: 0 1em 1em; break-inside: avoid; }
article { overflow-wrap: anywhere; }
article.doubtful { border: 2px solid #b3261e; }
article img { display: block; max-height: 26em; margin: auto; }
article table { width: 100%; }
h2 { font-size: 1.1em; display: flex; justify-content: space-between; gap: 1em; }
h2 span { flex: none; }
.ok h2 span { color: #1b6e3c; }
.doubtful h2 span, .doubtful li { color: #b3261e; }
"""


def contact_sheet(measured: "Measurements", progress: Progress) -> str:
    rows = sorted(measured.rows, key=lambda row: not row.verdict.doubts)
    threads = ThreadPoolExecutor(min(usable_cores(), MOST_READERS))
    try:
        made = threads.map(partial(_card, measured=measured), rows)
        cards = [next(made) for _ in tracked(rows, "Making the contact sheet", progress)]
    finally:
        threads.shutdown(cancel_futures=True)
    inside = f" The figures are for what lies within {measured.within}." if measured.within else ""
    lines = f"{measured}.{inside} Shares are of the classified tissue.", *measured.warnings
    summary = "".join(f"<p>{escape(line)}</p>" for line in lines)
    return html_page("Contact sheet", f"{summary}<main>{''.join(cards)}</main>", STYLE)


def _card(row: "Measured", measured: "Measurements") -> str:
    reasons = "".join(f"<li>{escape(reason)}</li>" for reason in row.verdict.reasons)
    side_px = PICTURE_PX // (2 if len(measured.rows) > MANY_MAPS else 1)
    about = f"Patient {row.patient}. " * bool(row.patient) + f"Model {row.stored.mark.get('model')}"
    return (
        f'<article class="{row.verdict.word}">'
        f"<h2>{escape(row.stored.name)} <span>{row.verdict.word}</span></h2>"
        f"{f'<ul>{reasons}</ul>' if reasons else ''}{_picture(row, side_px)}"
        f"{notebook_html('', list(_figures(row, measured)), [about])}</article>"
    )


def _picture(row: "Measured", side_px: int) -> str:
    if (pixels := row.stored.picture()) is None:
        return "<p>This map has no overlay.</p>"
    picture, content = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((side_px, side_px), Image.Resampling.BOX)
    picture.save(content, "JPEG", quality=75)
    return picture_html(content.getvalue(), f"The map of {row.stored.slide}", "jpeg")


def _figures(row: "Measured", measured: "Measurements") -> Iterator[list[str]]:
    if row.areas is None:
        return
    yield ["", "mm²", "Share"]
    for name, share in row.areas.shares.items():
        low, high = row.interval(name)
        interval = "" if math.isnan(low) else f" ({low:.0%} to {high:.0%})"
        yield [name, f"{row.areas.classes_mm2[name]:.4g}", _shown(share, ".1%") + interval]
    yield ["unclassified", _shown(row.areas.unclassified_mm2, ".4g"), ""]
    for ratio in measured.ratios:
        yield [ratio.name, "", _shown(row.value_of(ratio), ".3f")]


def _shown(value: float, form: str) -> str:
    return "-" if math.isnan(value) else format(value, form)
