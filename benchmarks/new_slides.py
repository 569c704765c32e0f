"""Tumor Dice on seven slides that the model never saw, after training on the two BCSS regions."""

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.bcss import TUMOR_OR_NOT, svgpcr, write_bcss_study
from benchmarks.common import DATA, print_table
from svgpcr.annotations.raster import rasterize
from svgpcr.grid import Box, Grid
from svgpcr.maps.dice import shapes_of
from svgpcr.options import SlideOptions
from svgpcr.slides.local import LocalSlide
from svgpcr.slides.prepared import inspect
from svgpcr.slides.stain import StainSample
from svgpcr.trained.model import TissueModel, load_model
from svgpcr.workflows.mapping import Mapper

PATCHES = DATA / "bcss_crowd"
TUMOR, IGNORED = 1, 5
SEEDS = range(3)


def score(models: list[TissueModel]) -> dict[str, np.ndarray]:
    """For each source slide (model, 4): pixels of tumor found, said, true, and unclassified."""
    sources = defaultdict(list)
    for path in sorted((PATCHES / "patches").glob("*.png")):
        sources[path.name.split("_")[1]].append(LocalSlide(path, SlideOptions(mpp=0.25)))
    mapper, counts = Mapper(models[0], others=models[1:]), {}
    for source, patches in sources.items():
        samples = [inspect(patch).stain for patch in patches]
        pooled = StainSample(
            np.concatenate([each.pixels for each in samples]),
            sum(each.area_mm2 for each in samples),
        )
        counts[source] = np.zeros((len(models), 4))
        for patch in patches:
            truth = np.asarray(Image.open(PATCHES / "masks" / "expert" / patch.header.name))
            for row, tissue_map in enumerate(mapper.map_all(patch, stain=pooled)):
                shapes = shapes_of(tissue_map)
                labels = rasterize([shapes["tumor"], shapes["other"]], Grid(1), Box(0, 0, 512, 512))
                said, true = (each[truth != IGNORED] == TUMOR for each in (labels, truth))
                counts[source][row] += (
                    (said & true).sum(),
                    said.sum(),
                    true.sum(),
                    (labels == 0).mean(),
                )
        counts[source][:, 3] /= len(patches)
    return counts


def main() -> None:
    rows, sources = [], []
    with tempfile.TemporaryDirectory() as scratch:
        study, path = Path(scratch, "study"), Path(scratch, "model")
        write_bcss_study(study, ("A0D2", "A1G6"), TUMOR_OR_NOT)
        for recipe in "fine", "paper":
            models = []
            for seed in SEEDS:
                svgpcr("train", study, "-o", path, "--recipe", recipe, "--seed", seed)
                models.append(load_model(path))
            counts = score(models)
            sources, total = list(counts), sum(counts.values())
            dice = [
                np.mean(2 * each[:, 0] / each[:, 1:3].sum(1).clip(1))
                for each in (total, *counts.values())
            ]
            rows.append([recipe, *dice, f"{total[:, 3].mean() / len(counts):.1%}"])
    print_table("Tumor Dice on new slides", ["Recipe", "All pixels", *sources, "No class"], rows)


if __name__ == "__main__":
    main()
