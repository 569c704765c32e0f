"""How often `measure`'s 90% interval holds the true share on a field of a new patient.

Each group of patients is held out in turn. The others' `choose` fields are evaluated, which gives
the errors, and then trained on. The group's `report` fields are mapped and measured.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import svgpcr
from benchmarks.common import DATA, print_table
from benchmarks.tissues import Field, Split
from svgpcr.simulate.crowds import named_crowds
from svgpcr.tables import write_csv

CLASSES = "tumor", "stroma"
TISSUES = "colon_glands", "colon_biopsies"
"""A0D2 is one patient, and the lung fields are not labelled in full, so neither gets intervals."""
GLAND_GROUPS = 4
"""A fold of the glands has only eight patients, which is too few for an interval."""


def rounds(tissue: str, use: str) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """The fields to train on, and those to score."""
    index = pd.read_csv(DATA / "tissue" / tissue / "index.csv", dtype={"field": str})
    group = pd.factorize(index.patient)[0] % GLAND_GROUPS if "glands" in tissue else index.fold
    for held in np.unique(group[index.use == use]):
        yield (
            index[(group != held) & (index.use == "choose")],
            index[(group == held) & (index.use == use)],
        )


def field(tissue: str, name: str) -> Field:
    folder = DATA / "tissue" / tissue
    mask = np.asarray(Image.open(folder / "masks" / f"{name}.png"))
    return Field(folder / "images" / f"{name}.jpg", np.array([0, 2, 1], np.uint8)[mask])


def measured(tissue: str, train: pd.DataFrame, test: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """The table of the `test` fields, with each one's true share of tumor."""
    study, maps, errors = folder / "study", folder / "maps", folder / "evaluation"
    mpp = float(train.mpp.iloc[0])
    split = Split(tissue, CLASSES, mpp, [field(tissue, name) for name in train.field], ())
    split.write_study(study, named_crowds(CLASSES)["masks"], seed=0)
    write_csv(study / "slides.csv", ["slide", "patient"], train[["field", "patient"]].values)
    svgpcr.evaluate(study, truth="reference", methods="svgp-gold", mpp=mpp, output=errors)
    model, true_shares = svgpcr.train(study, mpp=mpp), {}
    for name in test.field:
        one = field(tissue, name)
        svgpcr.predict(model, one.image, mpp=mpp, output=maps)
        true_shares[name] = np.mean(one.truth[one.truth > 0] == 1)
    table = svgpcr.measure(maps, evaluation=errors).to_frame()
    return table.assign(true=table.slide.map(true_shares))


def row(name: str, table: pd.DataFrame) -> list[object]:
    covered = table.true.between(table.tumor_share_low, table.tumor_share_high)
    width = (table.tumor_share_high - table.tumor_share_low).mean()
    error = (table.tumor_share - table.true).abs().mean()
    return [name, len(table), f"{covered.mean():.0%}", width, error]


def main(use: str = "report") -> None:
    tables = {}
    for tissue in TISSUES:
        with tempfile.TemporaryDirectory() as folder:
            tables[tissue] = pd.concat(
                measured(tissue, train, test, Path(folder, str(number)))
                for number, (train, test) in enumerate(rounds(tissue, use))
            )
    tables["All"] = pd.concat(tables.values())
    header = ["Tissue", "Fields", "Covered", "Mean width", "Mean error"]
    print_table("The share of tumor", header, (row(*each) for each in tables.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
