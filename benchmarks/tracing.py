"""Class grids to polygons and documents, and polygons back to cells, on real tissue outlines."""

import time
from collections.abc import Callable

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image

from benchmarks.common import DATA, Result, print_table
from svgpcr.annotations.layers import layer_json
from svgpcr.annotations.raster import label_cells
from svgpcr.annotations.vectorize.trace import trace
from svgpcr.grid import Box, Grid

GRID = Grid(16)
TILE, SIDE = 125, 4_000
BLOCKS = list(Box(0, 0, 1_280, 1_280).tiles(64))


def mosaic() -> NDArray[np.uint8]:
    """BCSS's masks on cells of 16 pixels, turned and tiled: 4.1 Gpx of nothing but tissue."""
    paths = sorted((DATA / "bcss" / "masks_only").glob("*.png"))
    masks = [np.asarray(Image.open(path))[::16, ::16][:TILE, :TILE] for path in paths]
    tiles = [np.rot90(mask, turn) for mask in masks for turn in range(4) if mask.size == TILE**2]
    chosen = np.random.default_rng(0).integers(len(tiles), size=(SIDE // TILE,) * 2)
    return np.block([[tiles[index] for index in row] for row in chosen])


def spent(work: Callable[[], Result]) -> tuple[Result, float]:
    """What `work` returns, and its processor seconds. All of this runs on one thread."""
    start = time.process_time()
    return work(), time.process_time() - start


def measure(labels: NDArray[np.uint8]) -> list[object]:
    traced, trace_s = spent(lambda: trace(labels, GRID))
    polygons = {str(label): found for label, found in traced.polygons.items()}
    _, document_s = spent(lambda: layer_json("map", polygons, {}, {}))
    areas = [shapely.MultiPolygon(found) for found in polygons.values()]
    _, blocks_s = spent(lambda: [label_cells(areas, GRID, block) for block in BLOCKS])
    counts = sum(map(len, polygons.values())), int(shapely.get_num_coordinates(areas).sum())
    coarsened = "yes" if traced.coarsened else "no"
    block_ms = 1000 * blocks_s / len(BLOCKS)
    return [*(f"{count:,}" for count in counts), coarsened, trace_s, document_s, block_ms]


def main() -> None:
    tissue, sparse = mosaic(), np.zeros((12_500, 12_500), np.uint8)
    sparse[:500, :500] = sparse[-500:, -500:] = tissue[:500, :500]
    grids = {
        "Tissue, 2,000²": tissue[:2_000, :2_000],
        "Tissue, 4,000²": tissue,
        "Two spots in 12,500²": sparse,
        "Noise, 4,000²": np.random.default_rng(0).integers(1, 4, (SIDE, SIDE), dtype=np.uint8),
    }
    header = ["Cells", "Polygons", "Vertices", "Coarsened", "Trace (s)", "DSA JSON (s)"]
    rows = ([name, *measure(labels)] for name, labels in grids.items())
    print_table("Tracing, in processor time", [*header, "Label a block of 64² cells (ms)"], rows)


if __name__ == "__main__":
    main()
