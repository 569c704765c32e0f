"""Live refinement: one slide's features stay in memory, so a stroke costs no network pass."""

from collections.abc import Sequence

import numpy as np
import shapely
import torch
from scipy import ndimage

from svgpcr.cache import Cache
from svgpcr.features.extractor import Extractor
from svgpcr.features.store import FeatureStore
from svgpcr.grid import Bounds
from svgpcr.maps.classify import Scorer
from svgpcr.maps.tissue_map import TissueMap
from svgpcr.options import RunOptions
from svgpcr.progress import Progress, silent
from svgpcr.slides.slide import Slide
from svgpcr.study.corrections import Corrections
from svgpcr.trained.model import TissueModel
from svgpcr.workflows.mapping import smoothing_at
from svgpcr.workflows.refine.teaching import Taught, described, refined

SPOT_UM = 60.0
"""Doubt is averaged over about this width, since every border is doubtful and teaches little."""

Spot = tuple[float, float]
"""In base pixels."""


class LiveSlide:
    """`elsewhere` are her corrections on other slides. `model` is as she has refined it so far."""

    def __init__(
        self,
        base: TissueModel,
        slide: Slide,
        elsewhere: Sequence[Corrections] = (),
        run: RunOptions = RunOptions(),
        cache: Cache | None = None,
        progress: Progress = silent,
    ) -> None:
        extractor = Extractor(base.features, run, cache)
        self._base, self._slide = base, slide
        self._elsewhere = described(base, elsewhere, extractor, progress)
        self._store = FeatureStore(extractor, slide, base.projection)
        self._spots_seen: list[Spot] = []
        self.model = refined(base, self._elsewhere)

    def correct(self, corrections: Corrections) -> None:
        """Takes all her corrections on this slide, in place of the earlier ones."""
        self.model = refined(self._base, [*self._elsewhere, Taught.of(corrections, self._store)])

    def next_spot(self, tissue_map: TissueMap) -> Spot | None:
        """A doubtful spot that she has not seen: at an earlier one, the map may have been right."""
        if spot := doubtful_spot(tissue_map, self._spots_seen):
            self._spots_seen.append(spot)
        return spot

    @torch.no_grad()
    def map(self, bounds: Bounds) -> TissueMap:
        """The cells that touch `bounds`, which must reach the slide."""
        model, store, grid = self.model, self._store, self._store.grid
        cells = grid.covering(bounds) & grid.covering(self._slide.header.bounds)
        smoothing = smoothing_at(store.step_px)
        around = cells.grown(smoothing // 2)
        tissue = torch.from_numpy(store.slide.has_tissue(grid, around))
        wanted = tissue[cells.within(around)]
        scorer = Scorer([model], torch.device("cpu"), self._slide)
        scored = scorer(store.within(around), tissue, wanted, smoothing)[0][:, :, 0]
        scores = (scored * wanted[..., None]).numpy()
        return TissueMap(
            slide=self._slide,
            classes=model.classes,
            colors=model.colors,
            model_hash=model.hash,
            region=shapely.box(*grid.bounds(cells)),
            tissue=store.slide.tissue,
            cell_grid=grid.starting_at(cells),
            probabilities=scores[..., :-1],
            novel=scores[..., -1],
            blocks=(cells.moved(-cells.left, -cells.top),),
        ).following(model.corrections_on(self._slide))


def doubtful_spot(tissue_map: TissueMap, seen: Sequence[Spot] = ()) -> Spot | None:
    """The middle of the widest doubt in a small map, away from those `seen`, if it has any."""
    doubt, grid = tissue_map.uncertainty().astype(np.float32), tissue_map.cell_grid
    width = SPOT_UM / tissue_map.mpp / grid.cell_px
    rows, columns = np.indices(doubt.shape)
    for column, row in grid.to_cells(np.reshape(seen, (-1, 2))):
        doubt[np.hypot(rows - row, columns - column) < width] = 0
    widely = ndimage.gaussian_filter(doubt, width / 2, mode="constant") * doubt
    if not widely.any():
        return None
    row, column = np.unravel_index(widely.argmax(), widely.shape)
    x, y = grid.to_base(np.array([column, row]) + 0.5).tolist()
    return x, y
