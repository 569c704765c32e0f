"""A tissue map as the layers that were asked for."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from svgpcr.annotations.layers import NOTICE, Document, marked_document
from svgpcr.maps.pyramid import write_pyramid
from svgpcr.maps.scratch import disk_zeros
from svgpcr.maps.tissue_map import TissueMap
from svgpcr.trained.model import TissueModel
from svgpcr.workflows.consensus.truth import consensus_document
from svgpcr.workflows.mapping import Mapper
from svgpcr_client.conventions.marks import AREAS_KEY, layer_mark
from svgpcr_client.rest.items import ensure_large_image, upload_path
from svgpcr_client.results.layers import Layer
from svgpcr_client.results.pictures import overlay
from svgpcr_client.results.storage import ResultFolder
from svgpcr_client.runner.request import MapRequest
from svgpcr_client.runner.workspace import Workspace
from svgpcr_client.study.groups import NO_GROUP, fill_color


def map_layers(
    workspace: Workspace, model: TissueModel, request: MapRequest, utc_offset: int | None = None
) -> tuple[TissueMap, list[Layer]]:
    """The plain map, and the layers with that map's own last.

    Their names give the time at `utc_offset` minutes from UTC.
    """
    person, progress = request.predict.as_annotator, workspace.job.progress
    habits = model.reliability_of(person) if person else None
    if person and person not in model.annotators:
        person = next(name for name in model.annotators if name.casefold() == person.casefold())
    tissue_map = Mapper(model, request.run, workspace.cache).map(
        request.slide, replace(request.predict, as_annotator=None), request.region, progress
    )
    progress("Tracing the outlines", 0.0)
    now = datetime.now(UTC) + timedelta(minutes=utc_offset or 0)
    time = f"{now:%Y-%m-%d %H:%M}{' UTC' if utc_offset is None else ''}"
    share = request.layers.share

    def named(document: Document, extent: str = _extent(tissue_map)) -> Document:
        readers = "shared" if share else "private"
        return document | {"name": f"{document['name']}, {time}, {extent}, {readers}"}

    layers = []
    if request.predict.uncertainty:
        layers.append(Layer(named(tissue_map.uncertainty_document())))
    if request.layers.consensus:
        found = workspace.survey(tuple(model.crowd.experts) if model.crowd else ())
        name = workspace.study.name_of(request.slide.item) or ""
        consensus = consensus_document(model, found, name, request.run, workspace.cache, progress)
        layers.append(Layer(named(consensus, "drawn regions")))
    if person and habits is not None:
        imitation = tissue_map.as_annotator(person, habits)
        layers.append(tissue_layer(imitation, named(imitation.document()), workspace.private))
    # Nobody else is made to see a map as they open the slide: it would sway what they draw.
    document = named(tissue_map.document()) | ({} if share else {"display": {"visible": True}})
    return tissue_map, [*layers, tissue_layer(tissue_map, document, workspace.private)]


def tissue_layer(tissue_map: TissueMap, polygons: Document, private: ResultFolder) -> Layer:
    """Polygons; but where they had to be coarsened, a private layer shows every cell instead."""
    document = polygons | {"description": legend(tissue_map)}
    if not tissue_map.traced.coarsened:
        return Layer(document)
    return Layer(document, partial(_as_pixelmap, tissue_map, document, private))


def legend(tissue_map: TissueMap) -> str:
    """The verdict unless it is ok, then each class's area and share of the classified tissue."""
    areas, reasons = tissue_map.areas, " ".join(tissue_map.reasons)
    judged = reasons and f"{tissue_map.verdict.capitalize()}: {reasons} "
    figures = ", ".join(
        f"{name} {area:.3g} mm² ({areas.shares[name]:.0%})"
        for name, area in areas.classes_mm2.items()
    )
    found = f"Areas: {figures}." if areas.classified_mm2 else "The map is empty."
    return f"{judged}{found} For {NOTICE}."


def areas_metadata(tissue_map: TissueMap) -> dict[str, object]:
    # A list, since Girder refuses a key with a full stop, which a class's name may have.
    areas = [{"class": name, "mm2": area} for name, area in tissue_map.areas_mm2.items()]
    judged = {"verdict": tissue_map.verdict, "reasons": tissue_map.reasons}
    return {AREAS_KEY: {"areas": areas, **judged, "model": tissue_map.model_hash, "use": NOTICE}}


def _extent(tissue_map: TissueMap) -> str:
    if tissue_map.region is None:
        return "whole slide"
    left, top, right, bottom = (end * tissue_map.mpp / 1000 for end in tissue_map.region.bounds)
    return f"{right - left:.2f} × {bottom - top:.2f} mm"


def _as_pixelmap(
    tissue_map: TissueMap, polygons: Document, private: ResultFolder, layer_id: str
) -> Document:
    """The viewer reads each pixel's index from a lossless image item, with red as its low byte."""
    item = private.new_item(
        f"Pixelmap of {tissue_map.header.stem}", kind="pixelmap", layer=layer_id
    )
    labels, grid = tissue_map.labels, tissue_map.grid
    with TemporaryDirectory() as folder:
        path = Path(folder, "pixelmap.tiff")
        pixels = disk_zeros((*labels.shape, 3))
        pixels[..., 0] = labels
        write_pyramid(path, [pixels], grid.cell_px * tissue_map.mpp, {})
        ensure_large_image(private.server, item, upload_path(private.server, item, path))
    # HistomicsUI offers each category as a drawing style, and has its default one anyway.
    categories = [{"label": NO_GROUP, "fillColor": "rgba(0,0,0,0)"}] + [
        {"label": name, "fillColor": fill_color(tissue_map.colors[name])}
        for name in tissue_map.classes
    ]
    element = overlay(item, grid.left_px, grid.top_px, grid.cell_px) | {
        "type": "pixelmap",
        "boundaries": False,
        "categories": categories,
        "values": [index if index < len(categories) else 0 for index in range(256)],
    }
    return polygons | marked_document(polygons["name"], [element], layer_mark(polygons))
