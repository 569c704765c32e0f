"""The time that `svgpcr measure` takes for a cohort: 1,000 copies of the map of A0D2."""

import os
import tempfile
from pathlib import Path

import shapely

import svgpcr
from benchmarks import bcss
from benchmarks.common import print_table, run_command

MAPS = 1000


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        study, one, maps, bed = (Path(temporary, name) for name in ("a", "b", "c", "bed.geojson"))
        bcss.write_bcss_study(study, half="top")
        svgpcr.predict(svgpcr.train(study), study / "A0D2.tiff", output=one)
        maps.mkdir()
        for number in range(MAPS):
            for path in one.glob("*A0D2*"):
                os.link(path, maps / path.name.replace("A0D2", str(number)))
        bed.write_text(shapely.to_geojson(shapely.Point(1400, 1400).buffer(1000)))
        cases = {
            "The table": ["--no-sheet", "--ratio", "tsr=stroma/tumor+stroma"],
            "With --within": ["--no-sheet", "--within", bed],
            "With the contact sheet": [],
        }
        runs = {
            name: run_command("measure", maps, "-o", Path(temporary, "cohort.csv"), *flags)
            for name, flags in cases.items()
        }
    rows = ([name, run.seconds, run.processor_seconds, run.peak_gb] for name, run in runs.items())
    print_table(
        f"Measuring {MAPS:,} maps",
        ["Case", "Seconds", "Processor seconds", "Peak memory (GB)"],
        rows,
    )


if __name__ == "__main__":
    main()
