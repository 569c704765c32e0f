"""An evaluation's files."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from svgpcr.display import html_page, picture_html
from svgpcr.output import Result
from svgpcr.tables import write_csv
from svgpcr.workflows.evaluate.figures import draw_pictures, draw_scores

if TYPE_CHECKING:
    from svgpcr.workflows.evaluate.results import Evaluation

TABLES = "results", "by_slide", "by_annotator", "imitation", "folds"
OTHERS = "results.png", "imitation.png", "imitation.svg", "summary.txt", "evaluation.html"


def evaluation_result(folder: Path) -> Result:
    names = [*(f"{name}.csv" for name in TABLES), *OTHERS]
    return Result(folder / "results.csv", names)


def write_files(evaluation: "Evaluation", folder: Path) -> Iterator[Path]:
    """Fills an empty folder."""
    for name, table in evaluation.tables().items():
        write_csv(folder / f"{name}.csv", *table)
    draw_scores(folder / "results.png", evaluation.scores, evaluation.titles)
    for name in ("imitation.png", "imitation.svg") if evaluation.imitation else ():
        draw_pictures(folder / name, evaluation.pictures, evaluation.colors)
    (folder / "summary.txt").write_text(evaluation.summary() + "\n", encoding="utf-8")
    charts = [picture_html(path.read_bytes(), path.stem) for path in folder.glob("*.png")]
    page = html_page("Evaluation", evaluation._repr_html_() + "".join(sorted(charts, key=len)))
    (folder / "evaluation.html").write_text(page, encoding="utf-8")
    yield from sorted(folder.iterdir(), key=lambda path: (path.name != "results.csv", path.name))
