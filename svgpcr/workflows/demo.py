"""The whole job on a generated study, where the right answers are known."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from svgpcr.maps.dice import dice, shapes_of
from svgpcr.maps.tissue_map import TissueMap
from svgpcr.options import RunOptions, TrainOptions
from svgpcr.output import Result, files_in
from svgpcr.progress import Progress, silent
from svgpcr.report.people import people_of
from svgpcr.simulate.study import GeneratedStudy, write_study
from svgpcr.slides.local import LocalSlide
from svgpcr.study.local import LocalStudy
from svgpcr.study.survey import Survey, survey
from svgpcr.workflows.evaluate.figures import Canvas, draw_pictures
from svgpcr.workflows.mapping import Mapper
from svgpcr.workflows.report import crowd_of, write_report
from svgpcr.workflows.train import train

METHODS = {"svgpcr": "SVGPCR", "svgp-mv": "Majority vote"}
OVERVIEW, REPORT, MODEL = "overview.png", "report.html", "model.safetensors"
PICTURE_PX = 512


@dataclass(frozen=True)
class Demo:
    classes: tuple[str, ...]
    precision: Mapping[str, tuple[float, float]]
    """The share of each person's drawing that is right: as learnt, and in truth."""
    dice: Mapping[str, Mapping[str, float]]
    """On the unseen slide, by the method's title and then by class."""


def demo(folder: Path, run: RunOptions = RunOptions(), progress: Progress = silent) -> Demo:
    """Nothing in `folder` changes until all the results are ready."""
    result = Result(folder / OVERVIEW, [REPORT, MODEL])
    with result.writing() as draft:
        progress("Generating slides and a crowd", 0.0)
        study = write_study(draft)
        replace(result, others=files_in(draft)).check()

        surveyed = survey(LocalStudy(study.folder), progress=progress)
        model, rival = (
            train(surveyed, TrainOptions(method=method), run, progress=progress)
            for method in METHODS
        )
        mapper = Mapper(model, run, others=[rival])
        found = mapper.map_all(LocalSlide(study.held_out), progress=progress)
        maps = dict(zip(METHODS.values(), found, strict=True))

        progress("Writing the outputs", 0.0)
        model.save(draft / MODEL)
        write_report(model, draft / REPORT)
        found[0].save(draft / "prediction")
        _draw_overview(draft / OVERVIEW, study, surveyed, maps)
    truth = study.truth[study.held_out.stem]
    return Demo(
        classes=model.classes,
        precision={
            one.name: (one.precision, study.counts[one.name].trace() / study.counts[one.name].sum())
            for one in people_of(crowd_of(model))
        },
        dice={title: dice(shapes_of(each), truth, everywhere=True) for title, each in maps.items()},
    )


def _draw_overview(
    path: Path,
    study: GeneratedStudy,
    surveyed: Survey,
    maps: Mapping[str, TissueMap],
) -> None:
    seen, unseen = surveyed.slides[0], LocalSlide(study.held_out)
    first, second = (
        Canvas.of(slide, slide.header.bounds, PICTURE_PX, surveyed.colors)
        for slide in (seen.slide, unseen)
    )
    people = "dabs", "beds", "careless"
    drawings = {f"{person} drew": first.painted(seen.drawn[person]) for person in people}
    predictions = {title: second.painted(shapes_of(each)) for title, each in maps.items()}
    truth = second.painted(study.truth[study.held_out.stem])
    rows = [
        {"A training slide": first.pixels, **drawings},
        {"The unseen slide": second.pixels, "Its truth": truth, **predictions},
    ]
    draw_pictures(path, rows, surveyed.colors)
