"""How fast `predict` covers tissue, where its time goes, and its memory.

With `--device cuda` it is set against decoding alone and the network alone, and not the rivals.
"""

import os
import tempfile
import time
from collections import Counter
from pathlib import Path

import click
import tifffile
import torch

from benchmarks.bcss import write_bcss_study
from benchmarks.big_slide import MPP, BigSlide, write_big_slide
from benchmarks.common import Finished, print_table, run_command, timed
from benchmarks.rivals import rate_mpx_s
from svgpcr.features.backbones.weights import load_weights
from svgpcr.features.engines.shared import build_trunk
from svgpcr.features.extractor import Extractor
from svgpcr.options import PredictOptions, RunOptions
from svgpcr.simulate.slide import write_slide
from svgpcr.slides.local import LocalSlide
from svgpcr.slides.pixels import TILE_PX, ScaledSlide, readers
from svgpcr.trained.model import TissueModel, load_model
from svgpcr.workflows.mapping import Mapper
from svgpcr.workflows.predict import write_outputs

RIVAL_SIDE_PX = 4 * 450


class Bench:
    def __init__(self, scratch: Path, run: RunOptions) -> None:
        self.scratch, self.run = scratch, run
        self.flags = ["--device", run.device, *(["--weights", run.weights] if run.weights else [])]
        write_bcss_study(scratch / "study")

    def empty_cache(self) -> None:
        os.environ["SVGPCR_CACHE"] = tempfile.mkdtemp(dir=self.scratch)

    def train(self, recipe: str) -> Path:
        self.empty_cache()
        path = self.scratch / recipe
        run_command("train", self.scratch / "study", "-o", path, "--recipe", recipe, *self.flags)
        return path

    def command(self, model: Path, slide: BigSlide, *flags: str) -> Finished:
        self.empty_cache()
        return run_command(
            "predict", model, slide.path, "-o", self.scratch / "out", *self.flags, *flags
        )

    def stages(self, model: TissueModel, slide: BigSlide) -> Counter[str]:
        """The workflow in this process: from the slide's file to the written outputs."""
        self.empty_cache()
        seconds, stage, since = Counter[str](), "Opening", time.perf_counter()

        def progress(name: str, done: float = 0.0) -> None:
            nonlocal stage, since
            now = time.perf_counter()
            seconds[stage] += now - since
            stage, since = name.removesuffix(slide.path.name).strip(), now

        tissue_map = Mapper(model, self.run).map(LocalSlide(slide.path), progress=progress)
        progress("Tracing and writing")
        write_outputs(tissue_map, self.scratch / "out", PredictOptions())
        progress("Done")
        return seconds

    @torch.no_grad()
    def network_mpx_s(self, model: TissueModel) -> float:
        """The convolutions and pools alone, at their best tile size, with no halo wasted."""
        spec, extractor = model.features, Extractor(model.features, self.run, None)
        weights = load_weights(spec.backbone, self.run.weights)
        trunk = build_trunk(spec, weights, extractor.precision, extractor.device)
        rates = []
        for side in (2048, 4096) if extractor.device.type == "cuda" else (512, 1024):
            shape = (side + 2 * trunk.halo_px,) * 2 + (3,)
            pixels = torch.randint(256, shape, dtype=torch.uint8, device=extractor.device)

            def once(pixels: torch.Tensor = pixels) -> float:
                *_, (_, last) = trunk.run(pixels)
                return float(last[0, 0, 0, 0])

            seconds = sorted(timed(once)[1] for _ in range(9))[4]
            # Layers shrink as they go, so on average they work on half of the halo.
            rates.append(((side + trunk.halo_px) * spec.mpp / MPP) ** 2 / seconds / 1e6)
        return max(rates)

    def decoding_mpx_s(self, slide: BigSlide) -> float:
        """Reading the tissue at the model's scale on every core, and nothing else."""
        scaled = ScaledSlide(LocalSlide(slide.path), 2)
        tiles = list(slide.tissue.reduced(2).tiles(TILE_PX))
        _, seconds = timed(lambda: list(readers().map(lambda t: scaled.resample(t).size, tiles)))
        return slide.tissue_mpx / seconds

    def rivals_mpx_s(self, slide: BigSlide) -> dict[str, float]:
        corner, small = slide.tissue.left, self.scratch / "rival.tiff"
        window = slice(corner, corner + RIVAL_SIDE_PX)
        write_slide(small, tifffile.imread(slide.path)[window, window], MPP)
        return {
            "Per-window VGG16, 95% overlap": rate_mpx_s("vgg_windows", slide.path, 11, 240),
            "VGG16 on plain 224 px tiles": rate_mpx_s("vgg_windows", slide.path, 224, 120),
            "TIAToolbox, BCSS architecture": rate_mpx_s("tiatoolbox_segmentor", small),
        }


@click.command()
@click.option("--device", default="cpu")
@click.option("--weights", default=None)
@click.option("--gigapixels", default=1.0, help="The larger slide; the other is a tenth of it.")
def main(device: str, weights: str | None, gigapixels: float) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), RunOptions(device=device, weights=weights))
        small, large = (
            write_big_slide(Path(scratch, f"{size}.tiff"), size)
            for size in (gigapixels / 10, gigapixels)
        )
        fine, paper = bench.train("fine"), bench.train("paper")
        model = load_model(fine)
        others = bench.rivals_mpx_s(small) if device == "cpu" else {}
        others |= {"Our network alone": bench.network_mpx_s(model)}
        others |= {"Decoding alone": bench.decoding_mpx_s(large)}
        runs = [("fine", fine, large), ("fine", fine, small), ("paper", paper, small)]
        if device == "cpu":
            runs.append(("fine, bfloat16", fine, small, "--precision", "bfloat16"))
            runs.append(("fine, float32", fine, small, "--precision", "float32"))
        rows = []
        for name, path, slide, *flags in runs:
            done = bench.command(path, slide, *flags)
            size = f"{slide.whole.width * slide.whole.height / 1e9:.2f}"
            rows.append(
                [
                    name,
                    size,
                    slide.tissue_mpx,
                    done.seconds,
                    slide.tissue_mpx / done.seconds,
                    done.peak_gb,
                ]
            )
        header = ["Recipe", "Slide, Gpx", "Tissue, Mpx", "Seconds", "Mpx/s", "Peak GB"]
        print_table("The predict command, start-up included", header, rows)
        seconds = bench.stages(model, large)
        rate = large.tissue_mpx / seconds.total()
        print_table(
            "Seconds on the larger slide, from Python",
            [*seconds, "Mpx/s"],
            [[*seconds.values(), rate]],
        )
        ratios = [
            [name, f"{theirs:.4g}", rows[0][4] / theirs, rate / theirs]
            for name, theirs in others.items()
        ]
        print_table("Against the rest", ["", "Mpx/s", "Command, times", "Python, times"], ratios)


if __name__ == "__main__":
    main()
