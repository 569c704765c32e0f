"""How fast `predict` covers tissue, and in how much memory, beside release 0.1.1."""

import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import click
import tifffile

from benchmarks.bcss import write_bcss_study
from benchmarks.big_slide import MPP, BigSlide, write_big_slide
from benchmarks.common import print_table
from benchmarks.release import TODAY, release, run_cold
from benchmarks.rivals import rate_mpx_s
from svgpcr.cache import FolderCache
from svgpcr.options import RunOptions
from svgpcr.simulate.slide import write_slide
from svgpcr.slides.local import LocalSlide
from svgpcr.trained.model import load_model
from svgpcr.workflows.mapping import Mapper

RELEASE = "0.1.1"
RECIPES = RELEASE, "fine", "fast", "paper"
RIVAL_SIDE_PX = 4 * 450
AVX2_ONLY = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


@dataclass(frozen=True)
class Bench:
    scratch: Path
    device: str

    def train(self, recipe: str) -> None:
        flags = ["--device", self.device, *(["--recipe", recipe] if recipe != RELEASE else [])]
        model = self.scratch / recipe
        run_cold(_source(recipe), "train", self.scratch / "study", "-o", model, *flags)

    def predict(self, recipe: str, slide: BigSlide, avx2: bool = False) -> list[object]:
        """Release 0.1.1 does not see the cap, so it is given what it would choose with AVX2."""
        flags = ["-o", tempfile.mkdtemp(dir=self.scratch), "--device", self.device]
        flags += ["--precision", "float32"] if avx2 and recipe == RELEASE else []
        arguments = "predict", self.scratch / recipe, slide.path, *flags
        done = run_cold(_source(recipe), *arguments, **(AVX2_ONLY if avx2 else {}))
        name = f"{recipe}, AVX2 only" if avx2 else recipe
        gigapixels = slide.whole.width * slide.whole.height / 1e9
        rate = slide.tissue_mpx / done.seconds
        return [name, f"{gigapixels:.2f}", done.seconds, done.processor_seconds, rate, done.peak_gb]

    def stages(self, slide: BigSlide) -> Counter[str]:
        """Seconds of `fine` in this process: from the slide's file to the written outputs."""
        cache = FolderCache(self.scratch / "cache")
        mapper = Mapper(load_model(self.scratch / "fine"), RunOptions(device=self.device), cache)
        seconds, stage, since = Counter[str](), "Opening", time.perf_counter()

        def progress(name: str, done: float = 0.0) -> None:
            nonlocal stage, since
            now = time.perf_counter()
            seconds[stage] += now - since
            stage, since = name.removesuffix(slide.path.name).strip(), now

        tissue_map = mapper.map(LocalSlide(slide.path), progress=progress)
        progress("Tracing and writing")
        tissue_map.save(self.scratch / "maps")
        progress("Done")
        return seconds

    def rivals_mpx_s(self, slide: BigSlide) -> dict[str, float]:
        corner, small = slide.tissue.left, self.scratch / "rival.tiff"
        window = slice(corner, corner + RIVAL_SIDE_PX)
        write_slide(small, tifffile.imread(slide.path)[window, window], MPP)
        return {
            "Per-window VGG16, 95% overlap": rate_mpx_s("vgg_windows", slide.path, 11, 240),
            "VGG16 on plain 224 px tiles": rate_mpx_s("vgg_windows", slide.path, 224, 120),
            "TIAToolbox, BCSS architecture": rate_mpx_s("tiatoolbox_segmentor", small),
        }


def _source(recipe: str) -> Path:
    return release() if recipe == RELEASE else TODAY


@click.command()
@click.option("--device", default="cpu", help="With cuda, the stages are timed from Python too.")
@click.option("--gigapixels", default=1.0, help="The larger slide; the other is a tenth of it.")
@click.option("--rivals", is_flag=True, help="Also installs and times other tools.")
def main(device: str, gigapixels: float, rivals: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), device)
        small, large = (
            write_big_slide(Path(scratch, f"{size}.tiff"), size)
            for size in (gigapixels / 10, gigapixels)
        )
        write_bcss_study(bench.scratch / "study", half="top")
        for recipe in RECIPES:
            bench.train(recipe)
        rows = [bench.predict(recipe, large) for recipe in RECIPES[:3]]
        rows += [bench.predict(recipe, small) for recipe in RECIPES[1:]]
        if device == "cpu":
            rows += [bench.predict(recipe, small, avx2=True) for recipe in RECIPES[:3]]
        header = ["Recipe", "Slide, Gpx", "Seconds", "Processor s", "Mpx/s of tissue", "Peak GB"]
        print_table("The predict command, start-up included", header, rows)
        if device == "cuda":
            seconds = bench.stages(large)
            row = [*seconds.values(), large.tissue_mpx / seconds.total()]
            print_table("Seconds on the larger slide, from Python", [*seconds, "Mpx/s"], [row])
        if rivals:
            rates = [[name, f"{rate:.4g}"] for name, rate in bench.rivals_mpx_s(small).items()]
            print_table("Other tools, without start-up", ["", "Mpx/s"], rates)


if __name__ == "__main__":
    main()
