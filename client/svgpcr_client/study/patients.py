"""Each slide's patient, from its item's metadata."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from svgpcr.annotations.text import folded, tidy
from svgpcr.errors import StudyError
from svgpcr.study.config import SlideRow, StudyConfig, slide_key
from svgpcr.study.slide_table import COLUMNS, MISSING
from svgpcr_client.rest.server import Record


def with_patients(config: StudyConfig, copies: Mapping[str, Sequence[Record]]) -> StudyConfig:
    """A row for each slide that has a patient, under its name in the study. slides.csv prevails."""
    rows = dict(config.slides)
    spelling = {folded(row.patient): row.patient for row in rows.values() if row.patient}
    for name, items in copies.items():
        row = rows.get(slide_key(name)) or rows.get(slide_key(items[0]["name"])) or SlideRow(name)
        # A copy keeps the metadata that it was made with, so the oldest item is the best informed.
        if patient := row.patient or next(filter(None, map(_patient_in, items)), None):
            patient = spelling.setdefault(folded(patient), patient)
            rows[slide_key(name)] = replace(row, patient=patient)
    return replace(config, slides=rows)


def _patient_in(item: Record) -> str | None:
    """The key may be spelt as the column of slides.csv may."""
    given = {re.sub("[^a-z]", "", folded(key)): one for key, one in item.get("meta", {}).items()}
    value = next((given[key] for key in COLUMNS["patient"] if key in given), None)
    if isinstance(value, dict | list):
        raise StudyError(
            f"The patient in the metadata of {item['name']} is not one name or number. Make it one."
        )
    text = "" if value is None else tidy(str(value))
    return None if folded(text) in MISSING else text
