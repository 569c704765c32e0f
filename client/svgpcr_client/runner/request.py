"""What someone asks to have mapped, and whether that has been done."""

from dataclasses import dataclass

import shapely
from shapely.geometry.base import BaseGeometry

from svgpcr.annotations.region import parse_region
from svgpcr.cache import cache_key
from svgpcr.errors import OptionError
from svgpcr.options import PredictOptions, RunOptions
from svgpcr_client.conventions.marks import AREAS_KEY, is_tissue_map, layer_mark
from svgpcr_client.options import LayerOptions
from svgpcr_client.rest.documents import own_documents_on
from svgpcr_client.rest.items import require_write
from svgpcr_client.rest.server import Record, Server
from svgpcr_client.results.layers import require_annotating
from svgpcr_client.study.slide import GirderSlide


@dataclass(frozen=True)
class MapRequest:
    slide: GirderSlide
    region: BaseGeometry | None
    predict: PredictOptions
    layers: LayerOptions
    run: RunOptions

    @classmethod
    def of(
        cls,
        slide: GirderSlide,
        region_text: str,
        predict: PredictOptions,
        layers: LayerOptions,
        run: RunOptions,
    ) -> "MapRequest":
        """A region that takes in the whole slide, as a view often does, is the whole slide."""
        region = parse_region(region_text)
        if region is not None and region.covers(shapely.box(*slide.header.bounds)):
            region = None
        return cls(slide, region, predict, layers, run)

    def check(self, server: Server) -> None:
        """Refuses now what would otherwise fail only after training."""
        item, header = self.slide.item, self.slide.header
        require_annotating(server, item)
        _ = header.mpp, header.frame
        if self.region is not None and not (self.region & shapely.box(*header.bounds)).area:
            raise OptionError(f"The region lies outside {header.name}. Choose a part of the slide.")
        if self.layers.metadata:
            if self.region is not None:
                raise OptionError("Areas become metadata only for a whole slide. Clear the region.")
            require_write(server.get(f"folder/{item['folderId']}"), "write a slide's metadata")

    def key(self, model_file: Record) -> str:
        """Stands for this request and model. The layers that answer it carry it."""
        region = None if self.region is None else self.region.wkt
        model = model_file["_id"], model_file["created"]
        return cache_key(
            self.slide.fingerprint,
            model,
            region,
            self.predict,
            self.layers,
            self.run,
            self.slide.options,
        )

    def is_answered(self, server: Server, model_file: Record) -> bool:
        """The tissue map is the last layer that a job stores, so it stands for all."""
        if self.layers.metadata and AREAS_KEY not in self.slide.item.get("meta", {}):
            return False
        maps = filter(is_tissue_map, own_documents_on(server, self.slide.item["_id"]))
        return self.key(model_file) in (layer_mark(one).get("request") for one in maps)
