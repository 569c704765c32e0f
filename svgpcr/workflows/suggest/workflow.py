"""What to do next in a study: which drawings to review, and who should annotate where."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from svgpcr.cache import Cache, cache_key
from svgpcr.errors import SlideError, StudyError
from svgpcr.features.extractor import Extractor
from svgpcr.features.spec import CELL_PX, RECIPES
from svgpcr.options import RunOptions, SuggestOptions
from svgpcr.progress import Progress, silent, tracked
from svgpcr.sampling.selection import MOST_BLOCKS, choose_blocks
from svgpcr.study.study import Study
from svgpcr.study.survey import SlideSurvey, Survey
from svgpcr.study.warnings import listed
from svgpcr.trained.model import TissueModel
from svgpcr.trained.posterior import log_likelihoods
from svgpcr.workflows.report import crowd_of
from svgpcr.workflows.suggest.look import Look, look_at, tissue_blocks
from svgpcr.workflows.suggest.plan import work_plan
from svgpcr.workflows.suggest.results import Suggestions
from svgpcr.workflows.suggest.review import review_queue
from svgpcr.workflows.suggest.team import team_of

NEW_BLOCKS = (48, 400)
"""The fewest and the most blocks of undrawn tissue that the plan chooses from."""
CHOICE = 2
"""Between those limits, it looks at this many blocks for each region that it must hand out."""
LEAST_BLOCKS_A_SLIDE = 3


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
    team = team_of(crowd, survey, study.config)
    warnings = list(_out_of_date(model, survey))
    regions = options.regions * sum(worker.takes_work for worker in team)
    budget = int(np.clip(CHOICE * regions, *NEW_BLOCKS))
    extractor = Extractor(model.features, run, cache)
    looks = list(_looks(model, survey, study, budget, extractor, progress, warnings))
    if not looks:
        raise StudyError(f"No tissue was found on the slides of {study.name}. Check the slides.")
    progress("Choosing regions", 0.0)
    trust = log_likelihoods(model, survey.annotators, survey.experts)
    reviews = review_queue(looks, survey.annotators, model.classes, trust, options.reviews)
    plan = work_plan(looks, team, model.classes, options)
    progress("Choosing regions", 1.0)
    given = Counter(task.annotator for task in plan)
    if short := [one.name for one in team if one.takes_work and given[one.name] < options.regions]:
        warnings.append(
            f"Too little tissue was found to give {options.regions} region(s) to "
            f"{listed(short, 6)}. Add slides, or ask for fewer or smaller regions."
        )
    return Suggestions(tuple(reviews), tuple(plan), model.hash, tuple(warnings))


def _looks(
    model: TissueModel,
    survey: Survey,
    study: Study,
    budget: int,
    extractor: Extractor,
    progress: Progress,
    warnings: list[str],
) -> Iterator[Look]:
    """The blocks that training reads, and about `budget` more, from undrawn slides first."""
    surveyed = {one.name: one for one in survey.slides}
    prepared = {
        name: extractor.prepare(surveyed[name].slide)
        for name in tracked(surveyed, "Finding the tissue", progress)
    }
    grids = [slide.grid(CELL_PX) for slide in prepared.values()]
    drawn_on = choose_blocks(survey, grids, RECIPES[model.features.recipe].block_cells)
    if len(drawn_on) == MOST_BLOCKS:
        warnings.append(
            f"The review covers the {MOST_BLOCKS} annotated blocks that training reads."
        )
    names = sorted(study.slide_names, key=lambda n: (n in surveyed, cache_key(model.hash, n)))
    scouted = names[: budget // LEAST_BLOCKS_A_SLIDE]
    visited = dict.fromkeys([*surveyed, *scouted])
    for index, name in enumerate(visited):
        blocks = [block.cells for block in drawn_on if block.slide == index]

        def advance(done: float, start: int = index) -> None:
            progress("Looking at the tissue", (start + done) / len(visited))

        try:
            one = surveyed.get(name) or SlideSurvey(name, study.slide(name), {})
            slide = prepared.pop(name, None) or extractor.prepare(one.slide)
            if name in scouted:
                unseen = [cells for cells in tissue_blocks(slide, model) if cells not in blocks]
                blocks += unseen[: math.ceil(budget / len(scouted))]
            if look := look_at(one, slide, blocks, survey.annotators, model, extractor, advance):
                yield look
        except SlideError as error:
            if name in surveyed:
                raise
            warnings.append(f"{name} is left out of the plan: {error}")


def _out_of_date(model: TissueModel, survey: Survey) -> Iterator[str]:
    if people := [name for name in survey.annotators if name not in model.annotators]:
        yield f"The model has not measured {listed(people, 6)}. Train again to take them in."
    if classes := [name for name in survey.classes if name not in model.classes]:
        yield f"The model has no class {listed(classes, 6)}: it is not reviewed. Train again."
