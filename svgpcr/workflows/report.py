"""From a model to its report: one HTML page, and the same figures as CSV."""

from pathlib import Path

from svgpcr.errors import ModelFileError
from svgpcr.output import Result
from svgpcr.report.feedback import feedback_for
from svgpcr.report.page import feedback_page, study_page
from svgpcr.report.tables import Table, feedback_tables, study_tables
from svgpcr.tables import write_csv
from svgpcr.trained.model import TissueModel, load_model
from svgpcr.trained.record import CrowdRecord


def render_report(model: TissueModel, only: str | None = None) -> str:
    """The page. With `only`, it is that annotator's feedback, and names nobody else."""
    if only is not None:
        return feedback_page(feedback_for(crowd_of(model), only), model.colors)
    return study_page(crowd_of(model), model.colors, {"Method": model.method, "Model": model.hash})


def report_tables(model: TissueModel, only: str | None = None) -> dict[str, Table]:
    """The page's figures, by file name."""
    crowd = crowd_of(model)
    tables = study_tables(crowd) if only is None else feedback_tables(feedback_for(crowd, only))
    return {f"{name}.csv": table for name, table in tables.items()}


def write_report(model: TissueModel, path: Path, only: str | None = None) -> list[Path]:
    """Writes the page to `path`, and its tables into the folder `<stem>-tables` beside it."""
    tables = {f"{path.stem}-tables/{name}": one for name, one in report_tables(model, only).items()}
    with Result(path, list(tables)).writing() as draft:
        (draft / path.name).write_text(render_report(model, only), encoding="utf-8")
        for name, table in tables.items():
            write_csv(draft / name, *table)
    return [path, *(path.parent / name for name in tables)]


def load_trained(path: Path) -> TissueModel:
    """A model that still knows its annotators."""
    model = load_model(path)
    crowd_of(model, str(path))
    return model


def crowd_of(model: TissueModel, source: str = "This model") -> CrowdRecord:
    if model.crowd is None:
        raise ModelFileError(
            f"{source} was published, so it holds nothing about its annotators. "
            "Use the model file that `svgpcr train` wrote."
        )
    return model.crowd
