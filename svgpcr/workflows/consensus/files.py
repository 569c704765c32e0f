"""Where a consensus goes: each slide's map, and the agreement tables."""

from collections.abc import Iterable
from pathlib import Path

from svgpcr.maps.files import map_result
from svgpcr.maps.identity import CONSENSUS, Identity
from svgpcr.output import Result
from svgpcr.study.survey import SlideSurvey


def tables_result(folder: Path) -> Result:
    return Result(folder / "alpha.csv", ["dice.csv"])


def check_folder(folder: Path, slides: Iterable[SlideSurvey]) -> None:
    """Raises unless every file can be written."""
    tables_result(folder).check()
    for one in slides:
        map_result(Identity(one.slide, kind=CONSENSUS), folder).check()
