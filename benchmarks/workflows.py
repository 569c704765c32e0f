"""Every local job's time and memory, from the command and from Python, small and large.

The large study has the paper's size: 161 regions of 20 Mpx, 10 of them drawn by all 20 people.
Its tissue is repeated and its outlines are those of other BCSS regions, so only timings count.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.bcss import EXPERT, svgpcr, write_bcss_study
from benchmarks.big_slide import write_big_slide
from benchmarks.common import DATA, print_table, run_command, run_python, timed
from svgpcr.simulate.crowd import outlines
from svgpcr.simulate.study import write_drawing

REGIONS, SHARED, PEOPLE = 161, 10, 20
CLASSES = ("tumor", "stroma", "lymphocytes")


def write_large_study(folder: Path) -> None:
    folder.mkdir()
    slide = write_big_slide(folder / "pattern.tiff", gigapixels=0.033)
    content, side = slide.path.read_bytes(), slide.tissue
    slide.path.unlink()
    drawings = []
    for path in sorted((DATA / "bcss" / "masks_only").glob("*.png")):
        codes = np.asarray(Image.open(path).resize((side.width // 4, side.height // 4), 0))
        mask = np.pad(np.where(codes <= len(CLASSES), codes, 0), (side.left // 4, 0))
        drawings.append(outlines(mask.astype(np.uint8), CLASSES, step_px=4))
    for region in range(REGIONS):
        # A different last byte keeps the cache from taking the copies for one slide.
        (folder / f"region-{region}.tiff").write_bytes(content + bytes([region]))
        for person in range(PEOPLE) if region < SHARED else [region % PEOPLE]:
            shapes = drawings[(region + (person % 4 == 3)) % len(drawings)]
            write_drawing(folder, f"simulated-{person}", f"region-{region}", shapes)


def jobs(study: Path, truth: str, out: Path) -> dict[str, list[object]]:
    model, slide = out / "model", min(study.glob("*.tiff"))
    scored = "--truth", truth, "--methods", "svgpcr,svgp-mv"
    return {
        "check": ["check", study],
        "train, cold cache": ["train", study, "-o", model],
        "train, warm cache": ["train", study, "-o", model],
        "predict one region": ["predict", model, slide, "-o", out],
        "report": ["report", model, "-o", out / "report.html"],
        "suggest": ["suggest", model, study, "-o", out / "suggested"],
        "publish": ["publish", model, "-o", out / "published"],
        "evaluate two methods": ["evaluate", study, "-o", out / "scores", *scored],
    }


def main() -> None:
    quick = {
        "svgpcr --help": ["svgpcr_cli", "--help"],
        "--list_cli": ["svgpcr_cli.tasks", "--list_cli"],
        "RunSVGPCR --xml": ["svgpcr_cli.tasks", "RunSVGPCR", "--xml"],
    }
    rows = [
        [name, float(np.median([run_python("-m", *given).seconds for _ in range(5)]))]
        for name, given in quick.items()
    ]
    print_table("Start-up", ["Call", "Seconds"], rows)

    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        write_bcss_study(small, crowd="standard", expert=True)
        write_large_study(large)

        def each_job(study: Path, truth: str, run, count: int | None = None) -> list:
            os.environ["SVGPCR_CACHE"] = out = tempfile.mkdtemp(dir=scratch)
            return [run(*given) for given in list(jobs(study, truth, Path(out)).values())[:count]]

        def in_process(*given: object) -> float:
            return timed(lambda: svgpcr(*given))[1]

        commands = each_job(small, EXPERT, run_command)
        on_large = each_job(large, "simulated-0", run_command)
        os.environ["SVGPCR_CACHE"] = scratch
        demo = run_command("demo", "-o", Path(scratch, "demo"))
        each_job(small, EXPERT, in_process, count=2)  # Imports the libraries.
        python = each_job(small, EXPERT, in_process)
        rows = [
            [name, alone, command.seconds, big.seconds, big.peak_gb]
            for name, alone, command, big in zip(
                jobs(small, "", small), python, commands, on_large, strict=True
            )
        ]
    header = ["Job", "Small, Python, s", "Small, command, s", "Large, command, s", "Large, peak GB"]
    print_table("Every job", header, [*rows, ["demo", "", demo.seconds, "", ""]])


if __name__ == "__main__":
    main()
