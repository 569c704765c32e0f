"""How often the verdict doubts sound fields of other patients, spoilt ones, and other organs.

Give `choose` as an argument to score the fields on which thresholds may be chosen.
"""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import svgpcr
from benchmarks.common import print_table
from benchmarks.tissues import TISSUES, Split, splits
from svgpcr.maps.tissue_map import TissueMap
from svgpcr.options import SlideOptions
from svgpcr.simulate.crowds import named_crowds
from svgpcr.slides.local import LocalSlide
from svgpcr.slides.slide import Pixels
from svgpcr.trained.model import TissueModel
from svgpcr.workflows.mapping import Mapper

ORGANS = {"A0D2": "breast", "colon_glands": "colon", "colon_biopsies": "colon", "lung": "lung"}
BLUR_UM = 1.5
SOUND, OTHER = "Sound", "Another organ"
A0D2_FIELDS = 3
"""Each half of A0D2 is cut into this many fields."""


def trained(split: Split, folder: Path) -> TissueModel:
    split.write_study(folder, named_crowds(split.classes)["masks"], seed=0)
    return svgpcr.train(folder, mpp=split.mpp)


def pictures(split: Split) -> Iterator[Pixels]:
    for field in split.test:
        pixels = np.asarray(Image.open(field.image).convert("RGB"))
        if split.tissue == "A0D2":
            yield from np.array_split(pixels[field.truth.any(axis=1)], A0D2_FIELDS, axis=1)
        else:
            yield pixels


def conditions(pixels: Pixels, mpp: float) -> dict[str, tuple[Pixels, float]]:
    """With its pixel size doubled, only a field's middle is taken, which then seems as large."""
    down, across = (side // 4 for side in pixels.shape[:2])
    return {
        SOUND: (pixels, mpp),
        f"Blurred by {BLUR_UM} µm": (cv2.GaussianBlur(pixels, (0, 0), BLUR_UM / mpp), mpp),
        "Pixel size doubled": (pixels[down:-down, across:-across], 2 * mpp),
        "Pixel size halved": (pixels, mpp / 2),
    }


def maps_by(models: Sequence[TissueModel], slide: LocalSlide) -> Iterator[TissueMap]:
    """Models on the same features share a pass of the network."""
    groups = defaultdict(list)
    for model in models:
        groups[model.features, model.classes].append(model)
    for first, *others in groups.values():
        yield from Mapper(first, others=others).map_all(slide)


def judged(use: str, folder: Path) -> Iterator[tuple[str, str, TissueMap]]:
    """The tissue that the model was trained on, the field's condition, and its map."""
    distinct = {
        (one.tissue, one.train[0].image, one.train[0].truth.tobytes()): one
        for tissue in TISSUES
        for one in splits(tissue, use)
    }
    pairs = [(one, trained(one, folder / str(at))) for at, one in enumerate(distinct.values())]
    tissue_of = {model.hash: split.tissue for split, model in pairs}
    for split, own in pairs:
        strangers = [model for one, model in pairs if ORGANS[one.tissue] != ORGANS[split.tissue]]
        for pixels in pictures(split):
            for name, (shown, mpp) in conditions(pixels, split.mpp).items():
                path = folder / "field.png"
                Image.fromarray(shown).save(path, compress_level=0)
                slide = LocalSlide(path, SlideOptions(force_mpp=mpp))
                for found in maps_by([own, *strangers] if name == SOUND else [own], slide):
                    is_own = found.model_hash == own.hash
                    yield tissue_of[found.model_hash], name if is_own else OTHER, found


def main(use: str = "report") -> None:
    flags: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder:
        for tissue, condition, found in judged(use, Path(folder)):
            flags[condition][tissue].append(found.verdict == "doubtful")
    rows = (
        [name, *(f"{np.mean(its):.0%} of {len(its)}" for its in [*map(by.get, TISSUES), every])]
        for name, by in flags.items()
        for every in [np.concatenate([*by.values()])]
    )
    print_table("Fields called doubtful, by the training tissue", ["Field", *TISSUES, "All"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
