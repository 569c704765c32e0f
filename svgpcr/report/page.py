"""The report as one HTML file.

A server may show it on its own origin, so it has no script, and its content security policy admits
only its own style sheet, by hash, and its own pictures. Charts are therefore drawn with SVG
attributes, for a `style` attribute would be refused.
"""

import base64
import hashlib
import math
from collections.abc import Mapping, Sequence
from functools import cache
from statistics import fmean

import jinja2
import numpy as np

from svgpcr import __version__
from svgpcr.display import significant
from svgpcr.report.design import weak_points
from svgpcr.report.feedback import Feedback
from svgpcr.report.habits import habit, percent
from svgpcr.report.people import people_of, ranking
from svgpcr.report.tables import kappa
from svgpcr.trained.record import CrowdRecord

SHADES = 10
"""The style sheet has this many steps above white."""


def study_page(record: CrowdRecord, colors: Mapping[str, str], about: Mapping[str, str]) -> str:
    """`about` holds facts of the model, for the foot of the page."""
    people, classes = people_of(record), record.classes
    area_mm2 = np.array([person.area_mm2 for person in people])
    return _rendered(
        "study.html",
        record=record,
        study=record.study,
        trained_on=record.trained_on,
        classes=classes,
        colors=colors,
        about=about,
        people=people,
        habits={one.place: habit(one, classes, alone=len(people) == 1) for one in people},
        weak_points=weak_points(record, people),
        rankings=[ranking(people, label) for label in range(len(classes))],
        pairs={frozenset(pair[:2]): pair for pair in record.pairs},
        slides=sorted({work.slide for work in record.work}),
        trend=_trend(record.curve),
        total_mm2=area_mm2.sum(),
        busiest_mm2=area_mm2.sum(axis=1).max() or 1,
    )


def feedback_page(feedback: Feedback, colors: Mapping[str, str]) -> str:
    return _rendered("feedback.html", colors=colors, **vars(feedback))


def _trend(curve: Sequence[float]) -> list[float]:
    """A running mean, for each step's value is measured on another batch."""
    reach = len(curve) // 16
    spans = (min(step, reach) for step in range(len(curve)))
    return [fmean(curve[step - span : step + span + 1]) for step, span in enumerate(spans)]


def _rendered(template: str, **values: object) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("svgpcr.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style = templates.get_template("report.css").render()
    style_hash = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    templates.globals.update(style=style, style_hash=style_hash, version=__version__)
    templates.globals.update(zip=zip, frozenset=frozenset)
    templates.tests["nan"] = math.isnan
    templates.filters.update(
        percent=lambda share: "–" if np.isnan(share) else percent(share),
        score=lambda score: "–" if np.isnan(score) else f"{score:.2f}",
        mm2=lambda area: (
            f"{area:,.{1 if area >= 100 else 3}f}" if not 0 < area < 5e-4 else "< 0.001"
        ),
        along=lambda share: f"{share:.2%}",
        shade=lambda share: round(share * SHADES),
        counted=lambda number, noun: f"{number:,} {noun}{'' if number == 1 else 's'}",
        kappa=kappa,
        significant=significant,
    )
    return templates
