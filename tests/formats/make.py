"""Makes the folder of the newest model format, once: `python -m tests.formats.make`."""

import shutil
import tempfile
from pathlib import Path

from PIL import Image

from benchmarks.bcss import svgpcr
from svgpcr.simulate.study import write_study
from svgpcr.trained.formats import NEWEST
from tests.maps.helpers import mapped

FORMATS = Path(__file__).parent


def map_in(folder):
    """The stored model's map of the stored slide, in the arithmetic that every machine has."""
    slide = FORMATS / "1" / "slide.tiff"
    return mapped(next(folder.glob("model.*")), slide, device="cpu", precision="float32")


def make(folder):
    folder.mkdir()  # Fails if it is there: a released format's files are never made again.
    with tempfile.TemporaryDirectory() as scratch:
        study = write_study(Path(scratch), small=True)
        svgpcr("train", study.folder, "-o", Path(scratch, "model"))
        shutil.copyfile(Path(scratch, "model"), folder / "model.safetensors")
    tissue_map = map_in(folder)
    Image.fromarray(tissue_map.probabilities).save(folder / "probabilities.png")
    Image.fromarray(tissue_map.labels).save(folder / "labels.png")
    (folder / "hash.txt").write_text(tissue_map.model_hash + "\n")


if __name__ == "__main__":
    make(FORMATS / str(NEWEST))
