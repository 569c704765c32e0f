"""A tissue map as the layers that were asked for."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from svgpcr.annotations.layers import NOTICE, Document, marked_document
from svgpcr.maps.pyramid import write_pyramid
from svgpcr.maps.scratch import disk_zeros
from svgpcr.maps.tissue_map import TissueMap
from svgpcr.trained.model import TissueModel
from svgpcr.workflows.consensus import consensus_document
from svgpcr.workflows.mapping import Mapper
from svgpcr_client.places import AREAS_KEY
from svgpcr_client.results.layers import Layer, layer_mark
from svgpcr_client.results.storage import Shelf, ensure_large_image, upload_path
from svgpcr_client.runner.request import MapRequest
from svgpcr_client.runner.workspace import Workspace
from svgpcr_client.study.settings import fill_color


def map_layers(
    workspace: Workspace, model: TissueModel, request: MapRequest
) -> tuple[TissueMap, list[Layer]]:
    """The plain map, and the layers with that map's own last."""
    person = request.predict.as_annotator
    habits = model.reliability_of(person) if person else None
    tissue_map = Mapper(model, request.run, workspace.cache).map(
        request.slide,
        replace(request.predict, as_annotator=None),
        request.region,
        workspace.progress,
    )
    workspace.progress("Tracing the outlines", 0.0)
    layers = []
    if request.predict.uncertainty:
        layers.append(Layer(tissue_map.uncertainty_document()))
    if request.layers.consensus:
        experts = tuple(model.crowd.experts) if model.crowd else ()
        name = workspace.study.name_of(request.slide.item) or ""
        found = workspace.survey(experts)
        layers.append(
            Layer(
                consensus_document(
                    model, found, name, request.run, workspace.cache, workspace.progress
                )
            )
        )
    if person and habits is not None:
        layers.append(tissue_layer(tissue_map.as_annotator(person, habits), workspace.private))
    return tissue_map, [*layers, tissue_layer(tissue_map, workspace.private)]


def tissue_layer(tissue_map: TissueMap, private: Shelf) -> Layer:
    """Polygons; but where they had to be coarsened, a private layer shows every cell instead."""
    document = tissue_map.document()
    if not tissue_map.traced.coarsened:
        return Layer(document)
    return Layer(document, partial(_as_pixelmap, tissue_map, document, private))


def areas_metadata(tissue_map: TissueMap) -> dict[str, object]:
    # A list, since Girder refuses a key with a full stop, which a class's name may have.
    areas = [{"class": name, "mm2": area} for name, area in tissue_map.areas_mm2.items()]
    return {AREAS_KEY: {"areas": areas, "model": tissue_map.model_hash, "use": NOTICE}}


def _as_pixelmap(
    tissue_map: TissueMap, polygons: Document, private: Shelf, layer_id: str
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
    # HistomicsUI offers each category as a drawing style, and has one called "default" anyway.
    categories = [{"label": "default", "fillColor": "rgba(0,0,0,0)"}] + [
        {"label": name, "fillColor": fill_color(tissue_map.colors[name])}
        for name in tissue_map.classes
    ]
    element = {
        "type": "pixelmap",
        "girderId": item["_id"],
        "boundaries": False,
        "categories": categories,
        "values": [index if index < len(categories) else 0 for index in range(256)],
        "transform": {
            # The viewer adds the offsets before it applies the matrix.
            "xoffset": grid.left_px / grid.cell_px,
            "yoffset": grid.top_px / grid.cell_px,
            "matrix": [[grid.cell_px, 0], [0, grid.cell_px]],
        },
    }
    return marked_document(polygons["name"], [element], layer_mark(polygons))
