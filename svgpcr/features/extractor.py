"""Everything that turns slides into features, set up once for a run."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from svgpcr.cache import Cache, FolderCache, cache_key
from svgpcr.errors import WeightsError
from svgpcr.features.backbones import backbone_of
from svgpcr.features.backbones.onednn import has_operators
from svgpcr.features.backbones.weights import Weights, load_weights, name_in
from svgpcr.features.engines.engine import Engine
from svgpcr.features.engines.shared import SharedEngine
from svgpcr.features.engines.tiles import Tiler
from svgpcr.features.engines.windows import WindowEngine
from svgpcr.features.spec import (
    COLOR,
    RECIPES,
    VGG16,
    BackboneChoice,
    BackboneSpec,
    FeatureSpec,
    Recipe,
    usual_poolings,
)
from svgpcr.hardware import choose_device, choose_precision
from svgpcr.options import RunOptions, TrainOptions
from svgpcr.slides.pixels import ScaledSlide
from svgpcr.slides.prepared import Inspection, PreparedSlide, cached_inspection
from svgpcr.slides.slide import Slide
from svgpcr.slides.stain import REFERENCE, StainSample, normaliser

BLOCK_PX = {"cpu": 2560, "cuda": 4096}


class Extractor:
    def __init__(self, spec: FeatureSpec, run: RunOptions, cache: Cache | None) -> None:
        self.spec = spec
        self.run = run
        self.cache = cache or FolderCache()
        self.device = choose_device(run)
        self.block_px = run.block or BLOCK_PX[self.device.type]
        can_be_int8 = spec.engine == "shared" and has_operators()
        self.precision = choose_precision(run, self.device, can_be_int8)

    @cached_property
    def engine(self) -> Engine:
        """Built at first use: a run that finds everything in the cache needs no network."""
        backbones, hardware = self.spec.backbones, (self.precision, self.device)
        if self.spec.engine == "windows":
            return WindowEngine(self._weights(backbones[0]), *hardware)
        return SharedEngine([Tiler(each, self._weights(each), *hardware) for each in backbones])

    def inspect(self, slide: Slide) -> Inspection:
        return cached_inspection(slide, self.cache, self.spec.tissue_finder)

    def prepare(self, slide: Slide, stain: StainSample | None = None) -> PreparedSlide:
        """`stain` stands in for the slide's own, where it is a patch of a larger slide."""
        inspection = self.inspect(slide)
        stain = stain or inspection.stain
        scale = self.spec.mpp / slide.header.mpp
        normalise = normaliser(self.spec.stain, stain, self.spec.stain_reference)
        tissue, balance = inspection.tissue, inspection.glass.balance
        seen = slide.fingerprint, slide.header.mpp, slide.header.frame
        return PreparedSlide(
            scaled=ScaledSlide(slide, scale, lambda pixels: normalise(balance(pixels))),
            tissue=tissue.with_lumina() if self.spec.keeps_lumina else tissue,
            device=self.device,
            key=cache_key(seen, self.spec, self.precision, stain.fingerprint),
        )

    def _weights(self, backbone: BackboneSpec) -> Weights:
        weights = load_weights(backbone.name, self.run.weights)
        if weights.hash != backbone.weights_hash:
            raise WeightsError(
                f"The weights in {self.run.weights or 'the hub cache'} are not those of "
                f"{backbone.name} that this model was trained with. Pass those with --weights, "
                "or train the model again."
            )
        return weights


def feature_spec(slides: Sequence[Slide], options: TrainOptions, run: RunOptions) -> FeatureSpec:
    recipe, name = RECIPES[options.recipe], options.backbone or name_in(run.weights)
    if options.engine == "windows":
        name = name or VGG16
        backbones = [BackboneSpec(name, (), weights_hash=load_weights(name, run.weights).hash)]
    else:
        first, *rest = _choices(recipe, name, run)
        near, *others = first.poolings
        first = replace(first, poolings=(replace(near, layers=(COLOR, *near.layers)), *others))
        backbones = [_described(choice, recipe, run) for choice in (first, *rest)]
    return FeatureSpec(
        recipe=options.recipe,
        engine=options.engine,
        mpp=recipe.mpp or statistics.median_low(slide.header.mpp for slide in slides),
        backbones=tuple(backbones),
        stain=options.stain,
        stain_reference=REFERENCE,
    )


def _choices(recipe: Recipe, name: str | None, run: RunOptions) -> Sequence[BackboneChoice]:
    """The recipe's backbones, or the one that is named in their place."""
    if name is None or [name] == [choice.name for choice in recipe.backbones]:
        return recipe.backbones
    layers = backbone_of(load_weights(name, run.weights)).usual_layers
    if recipe.label_cells == 1:
        return [BackboneChoice(name, usual_poolings(*layers))]
    patch = recipe.backbones[0].poolings[0]
    return [BackboneChoice(name, (replace(patch, layers=(layers[-1],)),))]


def _described(choice: BackboneChoice, recipe: Recipe, run: RunOptions) -> BackboneSpec:
    weights = load_weights(choice.name, run.weights)
    backbone = backbone_of(weights)
    wanted = {name for pooling in choice.poolings for name in pooling.layers} - {COLOR}
    layers = tuple(layer for layer in backbone.layers if layer.name in wanted)
    if len(layers) < len(wanted):
        raise WeightsError(
            f"{weights.folder} holds {weights.architecture}, not {choice.name}. "
            "Pass the right folder with --weights."
        )
    return BackboneSpec(
        **vars(choice),
        weights_hash=weights.hash,
        layers=layers,
        square_root=recipe.square_root and backbone.is_rectified,
        halo_px=backbone.halo_px(wanted),
        anchored_tile_px=backbone.tile_px if backbone.is_anchored else None,
    )
