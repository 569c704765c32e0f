"""A simulated study of several rounds, in which work follows the plan or is assigned at random.

People annotate one half of a real slide, and the map of the other half is scored. Both ways start
from the same first round, and then give every person one region a round.
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.stats import sem
from sklearn.metrics import f1_score

from benchmarks import bcss
from benchmarks.common import print_table
from svgpcr.features.extractor import Extractor
from svgpcr.grid import Box
from svgpcr.model_file import TissueModel
from svgpcr.options import RunOptions, SuggestOptions, TrainOptions
from svgpcr.simulate import crowd as crowds
from svgpcr.simulate.crowd import STEP_PX, Mask
from svgpcr.simulate.slide import write_slide
from svgpcr.slides.local import LocalSlide
from svgpcr.study.local import LocalStudy
from svgpcr.study.survey import SlideSurvey, Survey
from svgpcr.workflows.suggest import suggest
from svgpcr.workflows.suggesting.look import look_at, tissue_blocks
from svgpcr.workflows.train import train

SCORED_ROUNDS = (0, 1, 3, 5, 8)
REGION_UM = 51
SEEDS = {"standard": range(8), "mild": range(4)}
"""The halves swap from one seed to the next."""

Assignment = tuple[str, Box]


@dataclass(frozen=True)
class Half:
    """Part of a slide, as a study of its own."""

    study: LocalStudy
    truth: Mask
    classes: Sequence[str]

    @property
    def undrawn(self) -> SlideSurvey:
        (name,) = self.study.slide_names
        return SlideSurvey(name, self.study.slide(name), {})


def cut_half(folder: Path, name: str, codes: bcss.Codes, half: str) -> Half:
    left, top, width, height = map(int, bcss.half_region(name, half).split(","))
    slide = LocalSlide(bcss.slide_path(name))
    pixels = slide.read(Box(left, top, left + width, top + height), 1, 0)[..., :3]
    write_slide(folder / half / f"{name}.tiff", pixels, slide.header.chosen_mpp(RunOptions()))
    truth = bcss.truth_mask(name, codes)[top : top + height]
    return Half(LocalStudy(folder / half), truth, list(codes))


def dice_on(half: Half, model: TissueModel) -> float:
    """The mean over classes, on the cached cells, which are 8 µm apart."""
    extractor = Extractor(model.features, RunOptions(), None)
    prepared = extractor.prepare(half.undrawn.slide)
    blocks = tissue_blocks(prepared, model)
    look = look_at(half.undrawn, prepared, blocks, (), model, extractor, lambda done: None)
    columns, rows = np.minimum(look.base_xy.astype(int), np.subtract(look.size_px, 1)).T
    truth = half.truth[rows, columns]
    said = np.array([half.classes.index(name) + 1 for name in model.classes])
    said = said[(look.probabilities * model.class_weights).argmax(axis=1)]
    return float(f1_score(truth[truth > 0], said[truth > 0], average="macro"))


def survey_of(half: Half, would_draw: Mapping[str, Mask], work: Sequence[Assignment]) -> Survey:
    masks = {name: np.zeros_like(mask) for name, mask in would_draw.items()}
    for name, box in work:
        region = np.s_[
            box.top // STEP_PX : box.bottom // STEP_PX, box.left // STEP_PX : box.right // STEP_PX
        ]
        masks[name][region] = would_draw[name][region]
    drawn = {name: crowds.outlines(mask, half.classes) for name, mask in masks.items()}
    classes = tuple(sorted({name for shapes in drawn.values() for name in shapes}))
    return Survey((replace(half.undrawn, drawn=drawn),), classes, bcss.COLORS, tuple(sorted(drawn)))


def random_regions(half: Half, random: np.random.Generator) -> Iterator[Box]:
    """Whole squares that the experts labelled most of, each once."""
    side_px = round(REGION_UM / half.undrawn.slide.header.chosen_mpp(RunOptions()))
    whole = Box(0, 0, *half.truth.shape[::-1])
    squares = list(whole.tiles(side_px))
    for square in (squares[index] for index in random.permutation(len(squares))):
        if (
            square.shape == (side_px, side_px)
            and np.mean(half.truth[square.within(whole)] > 0) > 0.5
        ):
            yield square


def learning_curve(
    annotated: Half, scored: Half, crowd: str, seed: int, planned: bool
) -> list[float]:
    """Dice after each scored round. In round 0 all draw one region, and each draws another."""
    random = np.random.default_rng(seed)
    truth, size = crowds.coarsened(annotated.truth), len(annotated.classes)
    people = bcss.CROWDS[crowd](annotated.classes)
    would_draw = {one.name: crowds.imitate(truth, size, one, random) for one in people}
    regions = random_regions(annotated, random)
    shared = next(regions)
    work = [(name, region) for name in would_draw for region in (shared, next(regions))]
    options, curve = SuggestOptions(regions=1, region_um=REGION_UM), []
    for number in range(SCORED_ROUNDS[-1] + 1):
        if planned or number in SCORED_ROUNDS:
            survey = survey_of(annotated, would_draw, work)
            model = train(survey, TrainOptions(seed=seed))
        if number in SCORED_ROUNDS:
            curve.append(dice_on(scored, model))
        if planned:
            plan = suggest(model, survey, annotated.study, options).plan
            work += [(task.annotator, task.box) for task in plan]
        else:
            work += [(name, next(regions)) for name in would_draw]
    return curve


def compare(halves: Sequence[Half], crowd: str) -> None:
    seeds = SEEDS[crowd]
    plan, chance = (
        np.array([learning_curve(*halves[:: (-1) ** seed], crowd, seed, planned) for seed in seeds])
        for planned in (True, False)
    )
    gain, area = plan - chance, np.add(SCORED_ROUNDS, 2) / (SCORED_ROUNDS[-1] + 2)
    columns = (area, chance.mean(axis=0), plan.mean(axis=0), gain.mean(axis=0), sem(gain))
    print_table(
        f"Dice on A0D2 with the {crowd} simulated crowd, mean of {len(seeds)} seeds",
        ["Share of the final area", "Random", "Work plan", "Gain ± standard error"],
        (
            (f"{share:.0%}", by_chance, by_plan, f"{gained:+.3f} ± {error:.3f}")
            for share, by_chance, by_plan, gained, error in zip(*columns, strict=True)
        ),
    )
    lead = plan[:, np.searchsorted(area, 0.5)] - chance[:, -1]
    print(
        "\nThe plan with half the area, less random assignment with all of it: "
        f"{lead.mean():+.3f} ± {sem(lead):.3f}.",
        flush=True,
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        halves = [cut_half(Path(scratch), "A0D2", bcss.THREE_CLASSES, at) for at in bcss.OTHER_HALF]
        for crowd in bcss.CROWDS:
            compare(halves, crowd)


if __name__ == "__main__":
    main()
