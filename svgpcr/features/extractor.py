"""Everything that turns slides into features, set up once for a run."""

import statistics
from collections.abc import Sequence
from functools import cached_property

from svgpcr.cache import Cache, FolderCache, cache_key
from svgpcr.errors import WeightsError
from svgpcr.features.backbones.weights import load_weights
from svgpcr.features.engines.engine import Engine
from svgpcr.features.engines.shared import SharedEngine
from svgpcr.features.spec import RECIPES, FeatureSpec
from svgpcr.hardware import choose_device, choose_precision
from svgpcr.options import RunOptions, TrainOptions
from svgpcr.slides.pixels import ScaledSlide
from svgpcr.slides.prepared import Inspection, PreparedSlide, inspect
from svgpcr.slides.slide import Slide
from svgpcr.slides.stain import REFERENCE, StainSample, normaliser


class Extractor:
    def __init__(self, spec: FeatureSpec, run: RunOptions, cache: Cache | None) -> None:
        self.spec = spec
        self.run = run
        self.cache = cache or FolderCache()
        self.device = choose_device(run)
        self.precision = choose_precision(run, self.device, can_be_int8=spec.engine == "shared")

    @cached_property
    def engine(self) -> Engine:
        """Built at first use: a run that finds everything in the cache needs no network."""
        weights = load_weights(self.spec.backbone, self.run.weights)
        if weights.hash != self.spec.weights_hash:
            raise WeightsError(
                f"The weights in {self.run.weights or 'the hub cache'} are not those of "
                f"{self.spec.backbone} that this model was trained with. Pass those with --weights."
            )
        if self.spec.engine == "shared":
            return SharedEngine(self.spec, weights, self.precision, self.device)
        from svgpcr.features.engines.windows import WindowEngine

        return WindowEngine(weights, self.precision, self.device)

    def inspect(self, slide: Slide) -> Inspection:
        key = cache_key("inspection", *self._identity(slide))
        if stored := self.cache.get(key):
            return Inspection.from_bytes(stored)
        inspection = inspect(slide)
        self.cache.put(key, inspection.to_bytes())
        return inspection

    def prepare(self, slide: Slide, stain: StainSample | None = None) -> PreparedSlide:
        """`stain` stands in for the slide's own, where it is a patch of a larger slide."""
        inspection = self.inspect(slide)
        stain = stain or inspection.stain
        scale = self.spec.mpp / slide.header.mpp
        normalise = normaliser(self.spec.stain, stain, self.spec.stain_reference)
        return PreparedSlide(
            scaled=ScaledSlide(slide, scale, normalise),
            tissue=inspection.tissue,
            device=self.device,
            key=cache_key(self._identity(slide), self.spec, self.precision, stain.fingerprint),
        )

    def _identity(self, slide: Slide) -> tuple[str, float, int]:
        header = slide.header
        return slide.fingerprint, header.mpp, header.frame


def feature_spec(slides: Sequence[Slide], options: TrainOptions, run: RunOptions) -> FeatureSpec:
    recipe, weights = RECIPES[options.recipe], load_weights(options.backbone, run.weights)
    scanned_mpp = [slide.header.mpp for slide in slides]
    return FeatureSpec(
        recipe=options.recipe,
        engine=options.engine,
        backbone=options.backbone,
        weights_hash=weights.hash,
        mpp=recipe.mpp or statistics.median_low(scanned_mpp),
        poolings=recipe.poolings,
        square_root=recipe.square_root,
        stain=options.stain,
        stain_reference=REFERENCE,
    )
