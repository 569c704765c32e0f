"""The time and memory of `svgpcr train` with an empty cache, beside release 0.1.1."""

import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.common import print_table
from benchmarks.release import TODAY, release, run_cold
from benchmarks.tissues import splits
from benchmarks.workflows import write_large_study
from svgpcr.simulate import styles
from svgpcr.simulate.crowd import Person


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        large, crowded = Path(scratch, "large"), Path(scratch, "crowded")
        write_large_study(large)
        split = next(splits("colon_glands"))
        people = [Person(f"simulated-{n}", styles.lapses(0.1), "everywhere") for n in range(40)]
        replace(split, train=split.train[:20]).write_study(crowded, people, seed=0)
        studies = {"The paper's size": (large,), "40 people": (crowded, "--mpp", split.mpp)}
        rows = []
        for name, study in studies.items():
            runs = [
                run_cold(source, "train", *study, "-o", Path(scratch, f"{name} {source.name}"))
                for source in (TODAY, release())
            ]
            rows.append([name, *(x for run in runs for x in (run.processor_seconds, run.peak_gb))])
    header = ["Simulated study", "Processor s", "Peak GB", "0.1.1, processor s", "0.1.1, peak GB"]
    print_table("Training", header, rows)


if __name__ == "__main__":
    main()
