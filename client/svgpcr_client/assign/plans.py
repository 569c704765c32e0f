"""Who is to annotate where: read from a work plan, or laid out as in the paper."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from svgpcr.annotations import limits
from svgpcr.errors import StudyError
from svgpcr.grid import Box
from svgpcr.options import SuggestOptions
from svgpcr.progress import Progress, silent
from svgpcr.sampling.regions import spread_regions
from svgpcr.tables import Row, read_csv
from svgpcr_client.assign.accounts import Region, account_of, assigned_regions
from svgpcr_client.study.folder import GirderStudy

COLUMNS = ("slide", "annotator", "left", "top", "width", "height")


def read_plan(path: Path) -> list[Region]:
    """The plan.csv of `svgpcr suggest`, also after a spreadsheet has edited and saved it."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise StudyError(f"Cannot read the plan {path} ({error}). Check that file.") from error
    headings = {column: (column,) for column in COLUMNS}
    rows = read_csv(content, str(path), headings, COLUMNS, 10 * limits.SETTINGS_BYTES)
    if not rows:
        raise StudyError(f"{path} holds no region. Give it a row for each.")
    return list(map(_region, rows))


def _region(row: Row) -> Region:
    slide, annotator, *numbers = (row.cells[column] for column in COLUMNS)
    try:
        if row.overflows or not (slide and annotator):
            raise ValueError("a number was split, or a name is missing")
        left, top, width, height = map(_pixels, numbers)
    except (ValueError, OverflowError) as error:
        raise StudyError(
            f"{row.place}: give a slide, an annotator and four numbers "
            "with no thousands separators."
        ) from error
    return Region(slide, annotator, Box(left, top, left + width, top + height))


def _pixels(text: str) -> int:
    if re.fullmatch(r"\d{1,3}[,.]\d{3}", text) and not text.startswith("0"):
        raise ValueError(f"{text} may be a fraction or thousands")
    return round(float(text.replace(",", ".")))


def next_round(
    study: GirderStudy,
    people: Sequence[str],
    shared: int,
    each: SuggestOptions,
    seed: int,
    progress: Progress = silent,
) -> list[Region]:
    """Squares of tissue that nobody has yet: `shared` for all these people, and more for each.

    People who join late get the regions that the others share, so that they can be compared.
    """
    logins = list(dict.fromkeys(account_of(study, name)["login"] for name in people))
    earlier = assigned_regions(study)
    given = Counter((region.slide, region.box) for region in earlier)
    are_new = not {region.annotator for region in earlier} & set(logins)
    common = [place for place, times in given.most_common(shared) if times > 1] if are_new else []
    taken = {name: [box for slide, box in given if slide == name] for name in study.slide_names}
    lacking = shared - len(common)
    wanted = lacking + each.regions * len(logins)
    places = spread_regions(study, wanted, each.region_um, seed, taken, progress)
    if len(places) < wanted:
        raise StudyError(
            f"{study.name} has free tissue for {len(places)} regions of {each.region_um:g} µm, "
            f"but {wanted} are needed. Ask for fewer or smaller regions, or add slides."
        )
    common += places[:lacking]
    return [
        Region(slide, login, box)
        for turn, login in enumerate(logins)
        for slide, box in common + places[lacking:][turn * each.regions :][: each.regions]
    ]
