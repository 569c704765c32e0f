"""What to do next in a study: which drawings to review, and who should annotate where."""

from collections import Counter
from collections.abc import Iterator, Sequence

from svgpcr.annotations.text import folded
from svgpcr.cache import Cache
from svgpcr.errors import SlideError, StudyError
from svgpcr.features.extractor import Extractor
from svgpcr.features.spec import CELL_PX, RECIPES
from svgpcr.options import RunOptions, SuggestOptions
from svgpcr.progress import Progress, silent, tracked
from svgpcr.report.design import dispute
from svgpcr.sampling.selection import choose_blocks, drawn_blocks
from svgpcr.study.config import StudyConfig
from svgpcr.study.study import Study
from svgpcr.study.survey import Survey
from svgpcr.study.warnings import listed
from svgpcr.trained.model import TissueModel
from svgpcr.trained.posterior import StudyPosterior
from svgpcr.workflows.report import crowd_of
from svgpcr.workflows.suggest.cells import JudgedCells, judged_cells
from svgpcr.workflows.suggest.plan import work_plan
from svgpcr.workflows.suggest.results import Suggestions
from svgpcr.workflows.suggest.review import review_queue


def suggest(
    model: TissueModel,
    survey: Survey,
    study: Study,
    options: SuggestOptions = SuggestOptions(),
    run: RunOptions = RunOptions(),
    cache: Cache | None = None,
    progress: Progress = silent,
) -> Suggestions:
    """The network sees a bounded number of blocks, however large or many the slides are."""
    crowd = crowd_of(model)
    if not survey.annotators:
        raise StudyError(
            f"Nobody has drawn in {study.name}, so there is nobody to give work to. "
            "Use the study that the model was trained on."
        )
    warnings = [*_out_of_date(model, survey), *(point.finding for point in dispute(crowd))]
    extractor = Extractor(model.features, run, cache)
    cells = _drawn_cells(model, survey, extractor, progress, warnings)
    posterior = StudyPosterior(model, survey.annotators, survey.experts)
    reviews = review_queue(cells, survey.annotators, model.classes, posterior, options.reviews)

    def leave_out(name: str, error: SlideError) -> None:
        warnings.append(f"{name} is left out of the plan: {error}")

    # Each round of a study has a new model, and so gets other regions.
    team, seed = _team(survey, study.config), int(model.hash, 16)
    plan = work_plan(study, survey, team, options, seed, extractor.cache, progress, leave_out)
    given = Counter(task.annotator for task in plan)
    if short := [person for person in team if given[person] < options.regions]:
        warnings.append(
            f"Too little tissue was found to give {options.regions} region(s) to "
            f"{listed(short, 6)}. Add slides, or ask for fewer or smaller regions."
        )
    return Suggestions(tuple(reviews), tuple(plan), model.hash, tuple(dict.fromkeys(warnings)))


def _team(survey: Survey, config: StudyConfig) -> Sequence[str]:
    """Where there is a roster, only those on it take work."""
    roster = {folded(config.person(name)) for name in config.roster}
    return [name for name in survey.annotators if not roster or folded(name) in roster]


def _drawn_cells(
    model: TissueModel,
    survey: Survey,
    extractor: Extractor,
    progress: Progress,
    warnings: list[str],
) -> Iterator[JudgedCells]:
    """In the blocks that training reads."""
    prepared = [
        extractor.prepare(surveyed.slide)
        for surveyed in tracked(survey.slides, "Finding the tissue", progress)
    ]
    grids = [slide.grid(CELL_PX) for slide in prepared]
    drawn = drawn_blocks(survey, grids, RECIPES[model.features.recipe].block_cells)
    chosen = choose_blocks(survey, drawn)
    if len(chosen) < len(drawn):
        warnings.append(f"The review covers the {len(chosen)} drawn blocks that training reads.")
    for index, surveyed in enumerate(tracked(survey.slides, "Reviewing the drawings", progress)):
        blocks = [block.cells for block in chosen if block.slide == index]
        people = survey.annotators
        if cells := judged_cells(surveyed, prepared[index], blocks, people, model, extractor):
            yield cells


def _out_of_date(model: TissueModel, survey: Survey) -> Iterator[str]:
    if people := [name for name in survey.annotators if name not in model.annotators]:
        yield f"The model has not measured {listed(people, 6)}. Train again to take them in."
    if classes := [name for name in survey.classes if name not in model.classes]:
        yield f"The model has no class {listed(classes, 6)}: it is not reviewed. Train again."
