"""The job that stays warm: it maps her view each time that she draws or moves.

Her page and this job meet at the plugin's routes, which also say when the job is to end.
"""

import base64
import io
from collections.abc import Iterator

import numpy as np
import shapely
from PIL import Image, ImageColor

from svgpcr.errors import AnnotationError, OptionError, StudyError
from svgpcr.grid import Bounds
from svgpcr.maps.areas import UNCLASSIFIED
from svgpcr.maps.tissue_map import TissueMap
from svgpcr.slides.slide import Header
from svgpcr.trained.model import TissueModel
from svgpcr.workflows.refine.live import LiveSlide
from svgpcr_client.conventions.marks import holds_corrections
from svgpcr_client.rest.documents import own_documents_on
from svgpcr_client.rest.server import Record
from svgpcr_client.runner.workspace import Workspace
from svgpcr_client.study.slide import GirderSlide

LARGEST_VIEW_MM2 = 4.0
SEARCHED_MM2 = 1.0
"""A doubtful spot is sought in at least this much around the middle of the view."""
OPACITY = 96
STRIPE_PX = 8


def serve(workspace: Workspace, base: TissueModel, slide: GirderSlide, session: str) -> None:
    study, job, item = workspace.study, workspace.job, slide.item
    elsewhere = study.own_corrections(but=item)
    live = LiveSlide(base, slide, elsewhere, workspace.run, workspace.cache, job.progress)
    learnt: list[int] | None = None
    for request in _requests(workspace, session):
        job.progress("Mapping the view", 1.0)
        hers = list(filter(holds_corrections, own_documents_on(study.server, item["_id"])))
        try:
            if learnt != (versions := [one["_version"] for one in hers]):
                live.correct(study.corrections_in(hers, item))
                learnt = versions
            answer = _answer(workspace, live, slide.header, request)
        except (AnnotationError, OptionError, StudyError) as error:  # She can undo its cause.
            answer = {"problem": str(error)}
        study.server.put(f"svgpcr/live/{session}/answer", answer, number=request["number"])


def _requests(workspace: Workspace, session: str) -> Iterator[Record]:
    """Always the latest: those that came while the last was answered are passed over."""
    number = 0
    while True:
        workspace.job.progress("Ready", 1.0)
        request = workspace.study.server.get(f"svgpcr/live/{session}/request", after=number)
        if "end" in request:
            workspace.job.say(request["end"])
            return
        if request["number"] > number:
            number = request["number"]
            yield request


def _answer(workspace: Workspace, live: LiveSlide, header: Header, request: Record) -> Record:
    if request["wish"] == "done":
        if live.model.corrections:
            workspace.keep_refinement(live.model)
        return {"isStored": bool(live.model.corrections)}
    left, top, width, height = request["view"]
    view = shapely.box(left, top, left + width, top + height) & shapely.box(*header.bounds)
    if not view.area:
        raise OptionError("The slide is out of view. Move back to it.")
    view_mm2 = view.area * (header.mpp / 1000) ** 2
    least_mm2 = SEARCHED_MM2 if request["wish"] == "doubt" else 0
    zoom = (np.clip(view_mm2, least_mm2, LARGEST_VIEW_MM2) / view_mm2) ** 0.5
    tissue_map = live.map(_scaled(view.bounds, zoom))
    return {
        "picture": _picture(tissue_map),
        "bounds": tissue_map.identity.extent.bounds,
        "classes": [
            {"name": name, "color": tissue_map.colors[name]} for name in tissue_map.classes
        ],
        "isPartial": bool(zoom < 1),
        "spot": live.next_spot(tissue_map) if request["wish"] == "doubt" else None,
    }


def _scaled(bounds: Bounds, zoom: float) -> Bounds:
    corners = np.reshape(bounds, (2, 2))
    middle = corners.mean(axis=0)
    left, top, right, bottom = (middle + zoom * (corners - middle)).ravel().tolist()
    return left, top, right, bottom


def _picture(tissue_map: TissueMap) -> str:
    """A see-through PNG in base 64, in which unclassified tissue is striped."""
    labels, palette = np.array(tissue_map.labels), np.zeros((256, 4), np.uint8)
    for label, name in enumerate(tissue_map.classes, start=1):
        palette[label] = *ImageColor.getrgb(tissue_map.colors[name]), OPACITY
    palette[UNCLASSIFIED, 3] = OPACITY
    rows, columns = np.nonzero(labels == UNCLASSIFIED)
    labels[rows, columns] = np.where((rows + columns) % STRIPE_PX < STRIPE_PX / 2, UNCLASSIFIED, 0)
    image, content = Image.fromarray(labels), io.BytesIO()
    image.putpalette(palette.tobytes(), "RGBA")
    image.save(content, "PNG", compress_level=1)
    return base64.b64encode(content.getvalue()).decode()
